"""Plain pictures, which have to be decoded whole, and samples of any depth as 8 bits."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps

from lobule.core.errors import InputError, describe
from lobule.core.reasons import because
from lobule.slides.reader import Box, Level, Reader
from lobule.slides.readers.truncation import jpeg_damage, require_whole_picture
from lobule.slides.scale import MICRONS_PER_INCH, Scale, from_density

MAX_PICTURE_PIXELS = 170_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "JPEG2000")
_PNG_DEPTH_BYTE = 24
_SIDEWAYS = (5, 6, 7, 8)


_MAX_SAMPLED = 1_000_000
_BELOW_HOT_PIXELS = 99.5


def scale_of_picture(path: Path) -> Scale | None:
    """The scale that a picture's header states, read without decoding it."""
    with _opened(path) as image:
        return _stated_scale(image)


def _stated_scale(image: Image.Image) -> Scale | None:
    return from_density(image.info.get("dpi", (0, 0)), MICRONS_PER_INCH, "the picture's resolution")


def _require_whole(path: Path, image: Image.Image) -> None:
    if image.format in ("JPEG", "MPO"):
        if complaint := jpeg_damage(path.read_bytes()):
            template = "{name} is damaged or truncated ({complaint}); copy it again"
            raise InputError(because("half_copied", template, name=path.name, complaint=complaint))
    elif image.format != "TIFF":
        require_whole_picture(path, str(image.format).lower(), image.height)


def _orientation(image: Image.Image) -> int:
    """Some cameras write 0 or nonsense, which turns nothing."""
    stated = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(stated) if stated in range(1, 9) else 1


class PictureReader(Reader):
    """A JPEG decodes faster at a half, a quarter or an eighth of its size: those are its levels."""

    def __init__(self, path: Path, frame: int = 0) -> None:
        self._path, self._frame = path, frame
        self._lock = threading.Lock()
        self._decoded: dict[int, Image.Image] = {}
        self.files = (path,)
        with _opened(path, frame) as image:
            if frame == 0:
                _require_whole(path, image)
            self.format = str(image.format).lower()
            is_jpeg = self.format in ("jpeg", "mpo")
            # A camera's further frames are previews and depth maps.
            self.frames = 1 if is_jpeg else getattr(image, "n_frames", 1)
            (width, height), self.stated_scale = image.size, _stated_scale(image)
            if is_jpeg and _orientation(image) in _SIDEWAYS:
                width, height = height, width
            self.icc_profile = image.info.get("icc_profile")
        if not is_jpeg:
            width, height = self._level(1).size
        self.levels = tuple(
            Level(math.ceil(width / factor), math.ceil(height / factor), factor)
            for factor in (1, 2, 4, 8)
            if factor == 1 or (is_jpeg and min(width, height) >= 64 * factor)
        )
        self._level(int(self.levels[-1].downsample))  # damage shows now, and not in mid-work

    def read(self, level: int, box: Box) -> Image.Image:
        image = self._level(int(self.levels[level].downsample))
        return image.crop((box.x, box.y, box.x + box.width, box.y + box.height))

    def close(self) -> None:
        self._decoded.clear()

    def _level(self, factor: int) -> Image.Image:
        with self._lock:
            if factor not in self._decoded:
                with _opened(self._path, self._frame) as image:
                    image.draft(None, (image.width // factor, image.height // factor))
                    self.exif_orientation = _orientation(image)
                    self._decoded[factor] = _decoded(image, self._path)
            return self._decoded[factor]


@contextmanager
def _opened(path: Path, frame: int = 0) -> Iterator[Image.Image]:
    too_large = InputError(
        f"{path.name} is too large: a plain picture may have {MAX_PICTURE_PIXELS // 10**6} million "
        "pixels; save it as a tiled TIFF"
    )
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(file, formats=_FORMATS)
            if frame:
                image.seek(frame)
            if image.width * image.height > MAX_PICTURE_PIXELS:
                raise Image.DecompressionBombError
            yield image
        except InputError:
            raise
        except Image.DecompressionBombError:
            raise too_large from None
        except Image.UnidentifiedImageError:
            raise InputError(f"{path.name} is damaged, or is not a slide or a picture") from None
        except (
            OSError, SyntaxError, ValueError, EOFError, RuntimeError, ImageCms.PyCMSError
        ) as error:  # fmt: skip
            raise InputError(f"{path.name} is damaged or truncated: {describe(error)}") from error


def _decoded(image: Image.Image, path: Path) -> Image.Image:
    image.load()
    if (samples := _deep_samples(image, path)) is not None:
        exif = image.getexif().tobytes()
        image = Image.fromarray(to_bytes(samples, white_level(samples)))
        image.info["exif"] = exif
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        # Printing inks are far from 255 minus RGB, which is all that `convert` knows.
        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.ImageCmsTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.ImageCmsProfile(srgb),
            "CMYK",
            "RGB",
        ).apply(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _deep_samples(image: Image.Image, path: Path) -> NDArray | None:
    """Samples of more than 8 bits. Of colour ones, Pillow keeps only the high byte."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    if image.format == "PNG":
        with path.open("rb") as file:
            if file.read(_PNG_DEPTH_BYTE + 1)[-1] == 16:
                import imagecodecs

                return imagecodecs.png_decode(path.read_bytes())
    if image.format == "TIFF" and image.mode == "RGB":
        bits = image.getexif().get(ExifTags.Base.BitsPerSample, (8,))
        if max(bits) > 8:
            import tifffile

            samples = tifffile.imread(path, key=image.tell())
            return samples if samples.shape[-1] == 3 else np.moveaxis(samples, 0, -1)
    return None


def white_level(samples: NDArray) -> float:
    """The value that stands for white among these samples.

    Cameras put 10, 12 or 14 bits into 16-bit files. A bright field nearly fills its range.
    """
    if samples.dtype == np.uint8:
        return 255
    colours = samples[..., :3] if samples.ndim == 3 else samples
    step = max(1, round((colours.size / _MAX_SAMPLED) ** (1 / min(2, colours.ndim))))
    spread = colours[(slice(None, None, step),) * min(2, colours.ndim)].astype(np.float32)
    brightest = float(np.nanpercentile(spread, _BELOW_HOT_PIXELS, method="lower"))
    if samples.dtype.kind in "fb" and brightest < 2:
        return 1
    return next((2**bits - 1 for bits in (8, 10, 12, 14) if brightest < 2**bits), 65_535)


def to_bytes(samples: NDArray, white: float) -> NDArray[np.uint8]:
    if samples.dtype == np.uint8 and white == 255:
        return samples
    scaled = np.empty(samples.shape, np.uint8)
    for top in range(0, len(samples), 256):
        rows = np.nan_to_num(samples[top : top + 256] * np.float32(255 / white))
        scaled[top : top + 256] = rows.round().clip(0, 255)
    return scaled
