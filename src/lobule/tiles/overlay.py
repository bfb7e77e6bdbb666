"""The picture of where a slide's tiles lie. The rest is faded."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lobule.tumour.page import Page
from lobule.tumour.provenance import SlideRecord

_LINE = (0, 90, 70)


def draw_overlay(
    thumbnail: Image.Image,
    slide: SlideRecord,
    coords: NDArray[np.int64],
    side_um: float,
    sentences: Sequence[str],
) -> Image.Image:
    zoom = max(1, 800 // max(thumbnail.size))
    picture = thumbnail.resize((thumbnail.width * zoom, thumbnail.height * zoom))
    per_pixel = np.divide(picture.size, slide.bounds[2:])
    corners = coords - slide.bounds[:2]
    boxes = np.hstack([corners, corners + side_um / np.array([slide.mpp_x, slide.mpp_y])])
    veil, lines = Image.new("L", picture.size, 150), Image.new("L", picture.size)
    clearing, pen = ImageDraw.Draw(veil), ImageDraw.Draw(lines)
    for box in (boxes * np.tile(per_pixel, 2)).round().tolist():
        clearing.rectangle(box, fill=0)
        pen.rectangle(box, outline=110)
    picture.paste("white", mask=veil)
    picture.paste(_LINE, mask=lines)
    page = Page(picture, slide.file, sentences, slide.synthetic, has_close_ups=False)
    page.show(picture)
    page.scale_bar(slide.mpp_x / per_pixel[0] / 1000)
    return page.image
