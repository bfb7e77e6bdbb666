import io

import numpy as np
import pytest
import simplejpeg
import tifffile
from PIL import Image

from lobule import InputError, open_slide
from tests.slide_kit import enlarged, scene, write_svs

RGB = np.tile(scene()[50:350, 50:450], (2, 2, 1))
KINDS = [
    {},
    {"progressive": True},
    {"optimize": True},
    {"restart_marker_rows": 1},
    {"quality": 98, "subsampling": 0},
]


def encoded(rgb=RGB, **options):
    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def read_picture(path):
    with open_slide(path) as slide:
        return slide.read(slide.bounds, slide.bounds[2:]).rgb


def with_hole(data, start, length):
    return data[:start] + bytes(length) + data[start + length :]


def odd_scan_parameters(data):
    at = data.index(b"\xff\xda") + 12
    return data[:at] + b"\0" + data[at + 1 :]


QUIRKS = {
    "padding before the end mark": lambda data: data[:-2] + bytes(3000) + data[-2:],
    "stale bytes before the end mark": lambda data: data[:-2] + bytes(range(200)) + data[-2:],
    "padding between segments": lambda data: data[:20] + bytes(100) + data[20:],
    "an unknown JFIF version": lambda data: data[:11] + b"\2" + data[12:],
    "odd scan parameters and a trailer": lambda data: odd_scan_parameters(data) + bytes(900) + data,
}


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize("lost", [0.05, 0.4])
def test_zeros_in_the_middle_are_refused(tmp_path, options, lost):
    data, path = encoded(**options), tmp_path / "a.jpg"
    for start in (0.1, 0.3, 0.5):
        path.write_bytes(with_hole(data, int(start * len(data)), int(lost * len(data))))
        with pytest.raises(InputError, match=r"a\.jpg is damaged"):
            open_slide(path)


def test_the_shared_sample_is_refused_in_the_decoders_words(lobule, shared, tmp_path):
    run = lobule("map", shared / "faults/zeroed-middle.jpg", "--mpp", 1.011, "--out", tmp_path)
    assert run.code == 2 and run.err.count("\n") == 1 and "Corrupt JPEG data" in run.err


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_cameras_quirk_is_no_damage_and_hides_none(tmp_path, quirk):
    data, path = QUIRKS[quirk](encoded()), tmp_path / "a.jpg"
    with pytest.raises(ValueError):
        simplejpeg.decode_jpeg(data)
    path.write_bytes(data)
    np.testing.assert_array_equal(read_picture(path), Image.open(io.BytesIO(encoded())))
    path.write_bytes(with_hole(data, 8192, 4096))
    with pytest.raises(InputError, match="damaged"):
        open_slide(path)


def test_flat_colour_may_be_coded_as_zeros(tmp_path):
    data = encoded(np.pad(RGB, ((2000, 0), (0, 0), (0, 0))), progressive=True)
    assert bytes(1000) in data
    (tmp_path / "a.jpg").write_bytes(data)
    assert read_picture(tmp_path / "a.jpg").shape == (2600, 800, 3)


@pytest.mark.parametrize("name", ["a.svs", "strips.tif", "shared tables.tif"])
def test_a_tile_with_zeros_in_its_middle_is_unread(tmp_path, name):
    rgb, path = enlarged(RGB[:256, :256], 2), tmp_path / name
    if name == "a.svs":
        write_svs(path, [rgb], 4, compression="jpeg")
    elif name == "strips.tif":
        tifffile.imwrite(path, rgb, compression="jpeg", rowsperstrip=128)
    else:
        Image.fromarray(rgb).save(path, compression="jpeg", strip_size=128 * 512 * 3)
    with tifffile.TiffFile(path) as tiff:
        start, length = tiff.pages[0].dataoffsets[1], tiff.pages[0].databytecounts[1]
    path.write_bytes(with_hole(path.read_bytes(), start + length // 2, length // 4))
    with open_slide(path) as slide:
        unread = slide.read(slide.bounds, (512, 512)).unread
    assert unread.mean() == (1 / 16 if name == "a.svs" else 1 / 4)
