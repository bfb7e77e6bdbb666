"""Files that would open, and show other pixels than the slide's."""

import gzip
import json
import os
import shutil
import zipfile

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from lobule import InputError, open_slide
from lobule.core.errors import MissingFileError
from lobule.datasets.annotations import read_outlines
from lobule.slides.finding import find_slides
from lobule.slides.readers.parts import files_of
from tests.slide_kit import save, scene, write_scn, write_svs

TILED = {"tile": (64, 64)}


@pytest.fixture
def faults(shared):
    return shared / "faults"


def whole(path, shrink=1):
    with open_slide(path) as slide:
        return slide.read(slide.bounds, (slide.width // shrink, slide.height // shrink)).rgb


def two_pages(path):
    with tifffile.TiffWriter(path) as tiff:
        for picture in (scene(), scene()[::-1]):
            tiff.write(picture, compression="zlib", metadata=None)


WRITERS = {
    "strips.tif": lambda path: tifffile.imwrite(path, scene(), rowsperstrip=16),
    "tiles.tif": lambda path: tifffile.imwrite(path, scene(), **TILED),
    "lzw.tif": lambda path: tifffile.imwrite(path, scene(), compression="lzw", **TILED),
    "pillow.tif": lambda path: save(path, scene(), compression="packbits"),
    "pages.tif": two_pages,
    "a.ome.tif": lambda path: tifffile.imwrite(path, scene(), **TILED),
    "jpeg.svs": lambda path: write_svs(path, [scene(), scene()[::2, ::2]], 8, compression="jpeg"),
    "a.scn": lambda path: write_scn(path, scene(), 8, (64, 64)),
    **{
        f"a.{end}": lambda path: save(path, scene()) for end in ("png", "jpg", "bmp", "gif", "webp")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_copy_whose_rest_is_zeros_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    path.write_bytes(content + bytes(5000))  # as a disk or a camera may pad it
    open_slide(path).close()
    for share in (0.3, 0.5, 0.7, 0.9):
        kept = int(len(content) * share)
        path.write_bytes(content[:kept].ljust(len(content), b"\0"))
        with pytest.raises(InputError, match=f"{name} is (damaged|truncated)"):
            open_slide(path)


@pytest.mark.parametrize("name", ["strips.tif", "tiles.tif", "a.ome.tif"])
@pytest.mark.parametrize("lost", [(100_000, 300_000), (4096 * 30, 4096 * 50), (250_001, 290_000)])
def test_so_is_one_whose_middle_is_zeros(tmp_path, name, lost):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    path.write_bytes(content[: lost[0]].ljust(lost[1], b"\0") + content[lost[1] :])
    with pytest.raises(InputError, match="interrupted copy"):
        open_slide(path)


@pytest.mark.parametrize("options", [{}, TILED])
def test_black_between_pieces_is_no_damage(tmp_path, options):
    y, x = np.mgrid[:400, :500]
    views = (np.hypot(y - 80, x - 250) < 70) | (np.hypot(y - 320, x - 200) < 70)
    band = abs(y - 200) > 90
    for kept in (views, band, band & (abs(x - 250) < 200), (y // 64 + x // 192) % 2):
        rgb = (scene() * kept[..., None]).astype(np.uint8)
        tifffile.imwrite(
            tmp_path / "a.tif", np.pad(rgb, ((0, 1), (0, 0), (0, 0)), "wrap"), **options
        )
        np.testing.assert_array_equal(whole(tmp_path / "a.tif")[:400], rgb)


@pytest.mark.parametrize("name", ["a.tif", "a.bmp"])
def test_a_black_surround_is_no_damage(tmp_path, name):
    y, x = np.mgrid[:400, :500]
    round_view = scene() * (np.hypot(y - 170, x - 250) < 160)[..., None]
    framed = np.pad(scene(), ((40, 40), (0, 0), (0, 0)))
    for rgb in (round_view, round_view[::-1], framed):
        np.testing.assert_array_equal(whole(save(tmp_path / name, rgb.astype(np.uint8))), rgb)


def test_the_shared_samples(faults, tmp_path):
    with pytest.raises(InputError, match="interrupted copy"):
        open_slide(faults / "half-copied.tif")
    planes = tifffile.imread(faults / "blue-green-red.ome.tif")
    np.testing.assert_array_equal(whole(faults / "blue-green-red.ome.tif"), np.dstack(planes[::-1]))
    assert open_slide(faults / "sparse.tiff").bounds == (0, 0, 2560, 2048)
    assert len(open_slide(faults / "two-scenes.ome.tif").scenes) == 2
    shutil.copytree(faults / "dicom-padded-levels", tmp_path / "a", copy_function=shutil.copyfile)
    with (tmp_path / "a" / "level0.dcm").open("rb+") as file:
        file.seek(-100_000, 2)
        file.write(bytes(100_000))
    with pytest.raises(InputError):
        open_slide(tmp_path / "a")


def test_padded_dicom_levels_show_what_the_first_does(faults):
    with open_slide(faults / "dicom-padded-levels") as slide:
        assert [level.downsample for level in slide.levels] == [1, 2, 4]
        fine = Image.fromarray(slide.read((2400, 1600, 800, 800), (800, 800)).rgb).reduce(4)
        coarse = slide.read((2400, 1600, 800, 800), (200, 200)).rgb
    assert np.corrcoef(coarse[..., 1].ravel(), np.asarray(fine)[..., 1].ravel())[0, 1] > 0.95


def test_padded_tiff_levels_keep_their_true_ratio(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for step in (1, 2, 4):
            level = scene()[:300:step, ::step]
            padding = [(0, -side % 64) for side in level.shape[:2]]
            padded = np.pad(level, [*padding, (0, 0)], constant_values=255)
            tiff.write(padded, subfiletype=int(step > 1), metadata=None, **TILED)
    np.testing.assert_array_equal(whole(tmp_path / "a.tif", 4)[:75, :125], scene()[:300:4, ::4])


@pytest.mark.parametrize(
    "channels",
    [{"Name": ["Green", "B", "red"]}, {"Color": [16711935, 65535, -16776961]}],
)
def test_ome_channels_are_what_they_say(tmp_path, channels):
    planes = scene().transpose(2, 0, 1)[[1, 2, 0]]
    metadata = {"axes": "CYX", "Channel": channels}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(planes, photometric="minisblack", metadata=metadata, subifds=1, **TILED)
        tiff.write(planes[:, ::2, ::2], photometric="minisblack", subfiletype=1, **TILED)
    np.testing.assert_array_equal(whole(tmp_path / "a.ome.tif"), scene())
    np.testing.assert_array_equal(whole(tmp_path / "a.ome.tif", 2), scene()[::2, ::2])


@pytest.mark.parametrize("compression", ["zlib", "jpeg"])
def test_an_aperio_file_without_mpp_has_its_resolution_tags(tmp_path, compression):
    density = {"resolution": (2500, 2500), "resolutionunit": "centimeter"}
    text = {"description": "Aperio Image Library\n|AppMag = 20", "metadata": None}
    tifffile.imwrite(tmp_path / "a.svs", scene(), compression=compression, **density | text | TILED)
    assert open_slide(tmp_path / "a.svs").scale.mpp == 4


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_hot_pixels_do_not_darken_12_bits(tmp_path, name):
    deep = scene().astype(np.uint16) * 16 + scene() // 16
    deep[0, :20] = 65_535
    imagecodecs.imwrite(tmp_path / name, deep)
    np.testing.assert_array_equal(whole(tmp_path / name)[1:], scene()[1:])


def test_compression_33003_is_read_as_openslide_reads_it(tmp_path):
    ycbcr = np.asarray(Image.fromarray(scene()).convert("YCbCr"))
    options = {"compression": 33003, "photometric": "rgb", "metadata": None} | TILED
    tifffile.imwrite(tmp_path / "a.tif", ycbcr, **options)
    tifffile.imwrite(tmp_path / "a.svs", ycbcr, description="Aperio Image Library", **options)
    oracle = openslide.OpenSlide(tmp_path / "a.svs").read_region((0, 0), 0, (500, 400))
    assert abs(whole(tmp_path / "a.tif") - np.asarray(oracle, int)[..., :3]).max() <= 2


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.vsi", "Olympus"), ("a.tif", "Olympus"), ("a.NEF", "camera raw"), ("a.isyntax", "Philips")],
)
def test_a_preview_is_refused_with_its_format_and_a_way_out(tmp_path, name, format):
    save(tmp_path / name, scene(), format="TIFF")
    (tmp_path / "_a_" / "stack1").mkdir(parents=True)
    (tmp_path / "_a_" / "stack1" / "frame_t.ets").touch()
    with pytest.raises(InputError, match=f"{name} is in the {format}.*export it as"):
        open_slide(tmp_path / name)


def test_an_ome_tiff_whose_slide_is_in_another_file_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", scene())
    other = (
        '<Image ID="Image:1"><Pixels ID="Pixels:1" DimensionOrder="XYCZT" Type="uint8" '
        'SizeX="50000" SizeY="40000" SizeC="3" SizeZ="1" SizeT="1"><Channel SamplesPerPixel="3"/>'
        '<TiffData><UUID FileName="b.ome.tif">urn:uuid:1</UUID></TiffData></Pixels></Image></OME>'
    )
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace("</OME>", other))
    with pytest.raises(InputError, match="only a preview"):
        open_slide(path)


def test_a_vms_slide_claims_only_the_files_that_it_names(tmp_path):
    for stem in ("S1", "S10"):
        index = (
            f"[Virtual Microscope Specimen]\r\nImageFile={stem}_0.jpg\r\nMapFile=m{stem}.jpg\r\n"
        )
        (tmp_path / f"{stem}.vms").write_text(index)
        for name in (f"{stem}_0.jpg", f"m{stem}.jpg"):
            (tmp_path / name).touch()
    (tmp_path / "S1 photo.jpg").touch()
    names = [file.name for file in files_of(tmp_path / "S1.vms", "hamamatsu")]
    assert names == ["S1.vms", "S1_0.jpg", "mS1.jpg"]
    assert [file.name for file in find_slides([tmp_path])] == ["S1 photo.jpg", "S1.vms", "S10.vms"]


def test_what_cannot_be_read_in_a_folder_is_found_all_the_same(tmp_path, monkeypatch):
    for name in ("a.vsi", "_a_/stack1/frame_t.ets", "b.zarr/0/0", "shut/c.svs", "notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "IM0001").write_bytes(bytes(128) + b"DICM")
    (tmp_path / "dead").symlink_to(tmp_path / "nowhere")
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("shut"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    found = [path.name for path in find_slides([tmp_path])]
    assert found == ["IM0001", "a.vsi", "b.zarr", "dead", "shut"]
    with pytest.raises(MissingFileError, match="link that leads nowhere"):
        open_slide(tmp_path / "dead")


def feature(side, **rest):
    ring = [[0, 0], [side, 0], [side, side], [0, side], [0, 0]]
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}} | rest


@pytest.mark.parametrize("name", ["a.geojson", "a.geojson.gz", "a.geojson.zip"])
def test_qupaths_hierarchy_and_older_objects(tmp_path, name):
    cell = feature(1, id="PathCellObject", properties={"measurements": [{"value": float("nan")}]})
    inner = feature(2, properties={"classification": {"name": "Tumor"}, "childObjects": [cell]})
    outer = feature(3, id="PathAnnotationObject", properties={"childObjects": [inner]})
    root = {"type": "Feature", "geometry": None, "properties": {"childObjects": [outer]}}
    text = json.dumps({"type": "FeatureCollection", "features": [root]}).encode()
    if name.endswith("zip"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("a.geojson", text)
    else:
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    found = [(one.area.area, one.name, one.is_annotation) for one in read_outlines(tmp_path / name)]
    assert found == [(9, "", True), (4, "Tumor", True), (1, "", False)]
