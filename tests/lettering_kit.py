"""Burning lettering into pictures, as camera software does."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"


def lettered(
    rgb, colour, box=None, size=40, at=(0.7, 0.85), text="50 µm", bar="solid", font="Sans"
):
    """The picture with a caption over a bar, and the mask of all that was drawn."""
    layer = Image.new("RGBA", rgb.shape[1::-1])
    draw = ImageDraw.Draw(layer)
    face = ImageFont.truetype(FONTS / f"DejaVu{font}.ttf", size)
    x, y = round(at[0] * layer.width), round(at[1] * layer.height)
    right = x + max(5 * size, round(draw.textlength(text, face)))
    if box:
        draw.rectangle((x - size // 2, y - size // 3, right + size // 2, y + 2.2 * size), box)
    draw.text((x, y), text, colour, face)
    top, thickness = y + round(1.5 * size), max(2, size // 5)
    if bar:
        draw.rectangle((x, top, right, top + thickness - 1), colour)
    if bar == "ticks":
        for tick in (x, right - thickness // 2):
            draw.rectangle(
                (tick, top - thickness, tick + thickness // 2, top + 2 * thickness), colour
            )
    picture = Image.alpha_composite(Image.fromarray(rgb).convert("RGBA"), layer)
    return np.asarray(picture.convert("RGB")), np.asarray(layer)[..., 3] > 127
