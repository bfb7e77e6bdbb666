import shutil
import subprocess
import sys

import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image

from lobule import InputError, open_slide
from tests.slide_kit import save, scene


@pytest.fixture
def formats(shared):
    return shared / "images" / "formats"


@pytest.fixture
def volume(formats, tmp_path):
    """A copy of the file that holds the level of a slide in YBR_FULL."""
    largest = max((formats / "cmu-dicom").iterdir(), key=lambda file: file.stat().st_size)
    return shutil.copyfile(largest, tmp_path / "a.dcm")


def whole(path):
    with open_slide(path) as slide:
        return slide.read(slide.bounds, slide.bounds[2:])


def test_ybr_full_has_the_colours_of_the_scan_that_it_was_made_from(formats):
    with open_slide(formats / "cmu-dicom") as slide:
        assert (slide.format, len(slide.files), slide.levels) == ("dicom", 3, ((2220, 2967, 1),))
        assert slide.scale.mpp == pytest.approx(0.499)
    ours, scan = whole(formats / "cmu-dicom"), whole(formats / "cmu-1-small-region.svs")
    difference = ours.rgb.astype(np.int16) - scan.rgb
    assert not ours.unread.any() and abs(difference).mean() < 3
    assert abs(difference.mean(axis=(0, 1))).max() < 0.5


@pytest.mark.parametrize(
    "syntax", ["ExplicitVRLittleEndian", "JPEG2000Lossless", "JPEGBaseline8Bit"]
)
def test_ybr_full_frames_become_rgb(volume, syntax):
    rgb = scene()[:240, :480]
    frames = np.split(np.asarray(Image.fromarray(rgb).convert("YCbCr")), 2, axis=1)
    data = pydicom.dcmread(volume)
    data.TotalPixelMatrixColumns, data.TotalPixelMatrixRows, data.NumberOfFrames = 480, 240, 2
    data.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    data.PixelData = b"".join(frame.tobytes() for frame in frames)
    if syntax == "JPEG2000Lossless":
        options = {"codecformat": "j2k", "mct": False, "reversible": True}
        coded = [bytes(imagecodecs.jpeg2k_encode(frame, **options)) for frame in frames]
        data.PixelData = pydicom.encaps.encapsulate(coded)
    if syntax == "JPEGBaseline8Bit":
        options = {"level": 100, "subsampling": "444"}
        coded = [
            bytes(imagecodecs.jpeg8_encode(half.copy(), **options))
            for half in np.split(rgb, 2, axis=1)
        ]
        data.PixelData = pydicom.encaps.encapsulate(coded)
    data.save_as(volume)
    assert abs(whole(volume).rgb - rgb.astype(int)).max() <= 4


def test_a_damaged_frame_is_unread_and_a_cut_file_is_refused(volume):
    content = volume.read_bytes()
    start = content.index(b"\xff\xda", 700_000) + 100
    volume.write_bytes(content[:start] + bytes(1000) + content[start + 1000 :])
    assert 0 < whole(volume).unread.mean() < 0.03
    for rest in (b"", bytes(len(content) - start)):
        volume.write_bytes(content[:start] + rest)
        with pytest.raises(InputError):
            open_slide(volume)


@pytest.mark.parametrize(
    "change", [{"NumberOfFrames": 260}, {"DimensionOrganizationType": "TILED_SPARSE"}]
)
def test_frames_that_may_lie_elsewhere_are_not_guessed_at(volume, change):
    data = pydicom.dcmread(volume)
    data.update(change)
    data.save_as(volume)
    with pytest.raises(InputError, match="export it as"):
        open_slide(volume)


def test_an_ordinary_slide_is_mapped_without_pydicom(tmp_path):
    save(tmp_path / "a.tif", scene())
    code = (
        "import atexit, sys; from lobule.cli.main import main;"
        "atexit.register(lambda: print('pydicom' in sys.modules)); main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", code, "map", tmp_path, "--mpp", "8", "--out", tmp_path / "out"]
    assert subprocess.run(command, capture_output=True, check=True).stdout.split()[-1] == b"False"
