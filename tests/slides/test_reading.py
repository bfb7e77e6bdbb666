import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from lobule import InputError, open_slide
from lobule.results.registry import result_files
from lobule.slides import fingerprint as fingerprints
from lobule.slides.finding import find_slides
from lobule.slides.phantom import write_phantom
from lobule.slides.scale import ScaleError
from tests.slide_kit import enlarged, save, scene, spoil_tile, write_scn, write_svs

RGB = np.random.default_rng(0).integers(0, 256, (150, 200, 3), dtype=np.uint8)
DEEP = RGB.astype(np.uint16)
TILED = {"tile": (64, 64)}


def whole(path):
    with open_slide(path) as slide:
        return slide.read(slide.bounds, slide.bounds[2:])


def turned(path):
    exif = Image.Exif()
    exif[274] = 6
    save(path, np.rot90(RGB).copy(), exif=exif)


def planes(path, **options):
    tifffile.imwrite(path, RGB.transpose(2, 0, 1), **options)


FORMS = {
    "plain.png": lambda path: save(path, RGB),
    "plain.bmp": lambda path: save(path, RGB),
    "misnamed.svs": lambda path: save(path, RGB, format="PNG"),
    "alpha.png": lambda path: Image.fromarray(RGB).convert("RGBA").save(path),
    "alpha.tif": lambda path: Image.fromarray(RGB).convert("RGBA").save(path),
    "16-bit.png": lambda path: path.write_bytes(imagecodecs.png_encode(DEEP * 257)),
    "12-bit.png": lambda path: path.write_bytes(imagecodecs.png_encode(DEEP * 16 + DEEP // 16)),
    "16-bit.tif": lambda path: tifffile.imwrite(path, DEEP * 257),
    "12-bit.tif": lambda path: tifffile.imwrite(path, DEEP * 16 + DEEP // 16, **TILED),
    "float.tif": lambda path: tifffile.imwrite(path, RGB / np.float32(255), photometric="rgb"),
    "cmyk.tif": lambda path: Image.fromarray(RGB).convert("CMYK").save(path),
    "turned.png": turned,
    "turned.tif": turned,
    "strips.tif": lambda path: tifffile.imwrite(path, RGB, rowsperstrip=7, compression="lzw"),
    "planar.tif": lambda path: planes(path, photometric="rgb", planarconfig="separate", **TILED),
    "channels.ome.tif": lambda path: planes(
        path, photometric="minisblack", metadata={"axes": "CYX"}, **TILED
    ),
    "zstd.tif": lambda path: tifffile.imwrite(path, RGB, compression="zstd", **TILED),
    "big.tif": lambda path: tifffile.imwrite(path, RGB, bigtiff=True, byteorder=">", **TILED),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_way_of_saving_gives_the_same_pixels(tmp_path, name):
    FORMS[name](tmp_path / name)
    np.testing.assert_array_equal(whole(tmp_path / name).rgb, RGB)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_palette(tmp_path, suffix):
    image = Image.fromarray(RGB).quantize(200)
    image.save(path := tmp_path / f"palette{suffix}")
    np.testing.assert_array_equal(whole(path).rgb, image.convert("RGB"))


def test_a_turned_cmyk_jpeg_is_upright_at_every_level(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    large = Image.fromarray(np.rot90(enlarged(scene(), 4))).convert("CMYK")
    large.save(tmp_path / "a.jpg", exif=exif, quality=95)
    with open_slide(tmp_path / "a.jpg") as slide:
        assert (slide.width, slide.height, slide.level_for(4)) == (2000, 1600, 2)
        assert abs(slide.read(slide.bounds, (500, 400)).rgb - scene().astype(int)).mean() < 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize(("stated", "turned"), [(0, 1), (1, 1), (3, 3), (6, 6), (7, 7), (9, 1)])
def test_a_photograph_says_how_it_was_turned(tmp_path, suffix, stated, turned):
    exif = Image.Exif()
    exif[274] = stated
    with open_slide(save(tmp_path / f"a{suffix}", RGB, exif=exif)) as slide:
        assert slide.exif_orientation == turned
        assert (slide.width, slide.height) == ((150, 200) if turned > 4 else (200, 150))


def test_transparent_means_not_scanned(tmp_path):
    rgba = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
    rgba[:, :64] = 0
    pixels = whole(save(tmp_path / "a.png", rgba))
    assert (pixels.rgb[:, :64] == 255).all()
    np.testing.assert_array_equal(pixels.unscanned, rgba[..., 3] == 0)


def test_tiles_never_written_are_not_scanned(tmp_path):
    tiles = iter([RGB[:64, :64], None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(64, 128, 3), dtype=np.uint8, **TILED)
    pixels = whole(tmp_path / "a.tif")
    assert (pixels.rgb[:, 64:] == 255).all()
    assert pixels.unscanned[:, 64:].all() and not pixels.unscanned[:, :64].any()


def test_bounds(tmp_path):
    path = write_scn(tmp_path / "a.scn", RGB, 0.5, (300, 100))
    with open_slide(path) as slide:
        assert (slide.format, slide.width, slide.bounds) == ("leica", 800, (300, 100, 200, 150))
        assert slide.read((0, 0, 100, 100), (10, 10)).unscanned.all()
    np.testing.assert_array_equal(whole(path).rgb, RGB)


@pytest.fixture(scope="module")
def noise_slide(tmp_path_factory):
    with open_slide(write_svs(tmp_path_factory.mktemp("s") / "a.svs", [RGB], 0.5)) as slide:
        yield slide


@given(st.integers(-50, 250), st.integers(-50, 200), st.integers(1, 99), st.integers(1, 99))
def test_any_area_equals_openslides(noise_slide, x, y, width, height):
    with openslide.OpenSlide(noise_slide.path) as oracle:
        rgba = np.asarray(oracle.read_region((x, y), 0, (width, height)))
    pixels = noise_slide.read((x, y, width, height), (width, height))
    np.testing.assert_array_equal(pixels.unscanned, rgba[..., 3] == 0)
    np.testing.assert_array_equal(pixels.rgb, np.where(rgba[..., 3:], rgba[..., :3], 255))


@pytest.mark.parametrize("factor", [2.3, 7.1, 19.05])
def test_fine_stripes_do_not_alias(tmp_path, factor):
    stripes = np.zeros((400, 1300, 3), np.uint8)
    stripes[:, ::2] = 255
    with open_slide(save(tmp_path / "a.png", stripes)) as slide:
        rgb = slide.read((100, 50, 50 * factor, 10 * factor), (50, 10)).rgb
    assert abs(rgb - 127.5).max() < 5


def test_blocks_join_without_seams(tmp_path):
    wide = np.tile(RGB, (1, 15, 1))
    with open_slide(save(tmp_path / "a.png", wide)) as slide:
        rgb = slide.read(slide.bounds, (1700, 85)).rgb
    at_once = np.asarray(Image.fromarray(wide).resize((1700, 85), Image.Resampling.LANCZOS))
    assert abs(rgb.astype(int) - at_once).max() <= 1


def test_the_nearest_level_is_read_and_ome_gives_the_scale(tmp_path):
    path = tmp_path / "a.ome.tif"
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.26}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(np.full((512, 512, 3), 10, np.uint8), subifds=2, metadata=sizes, **TILED)
        tiff.write(np.full((128, 128, 3), 20, np.uint8), subfiletype=1, **TILED)
        tiff.write(np.full((32, 32, 3), 30, np.uint8), subfiletype=1, **TILED)
    with open_slide(path) as slide:
        assert (slide.scale.mpp_x, slide.scale.mpp_y) == (0.25, 0.26)
        assert "OME" in slide.scale.source
        seen = [slide.read(slide.bounds, (side, side)).rgb.max() for side in (200, 128, 40, 8)]
    assert seen == [10, 20, 20, 30]


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"},
        {"resolution": (50_800, 50_800), "resolutionunit": "inch"},
        {"resolution": (2, 2), "imagej": True, "metadata": {"unit": "micron"}},
    ],
)
def test_tiff_scales(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert open_slide(tmp_path / "a.tif").scale.mpp == pytest.approx(0.5)


@pytest.mark.parametrize("dpi", [72, 96, 300, 1200])
def test_a_print_resolution_is_no_scale(tmp_path, dpi):
    path = save(tmp_path / "a.png", RGB, dpi=(dpi, dpi))
    with pytest.raises(ScaleError, match=f"{dpi} dots per inch.*--mpp"):
        open_slide(path).require_scale()
    assert open_slide(path, mpp=2).scale.source == "given by the user"


@pytest.mark.parametrize("mpp", [0, -1, 0.001, 500, float("nan"), float("inf")])
def test_an_implausible_scale_is_refused(tmp_path, mpp):
    with pytest.raises(ScaleError):
        open_slide(save(tmp_path / "a.png", RGB), mpp)


def test_the_colour_profile_is_for_display_only(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    with open_slide(save(tmp_path / "a.png", RGB, icc_profile=swapped)) as slide:
        np.testing.assert_array_equal(slide.read(slide.bounds, (200, 150)).rgb, RGB)
        shown = np.asarray(slide.display(slide.bounds, (200, 150)), int)
    assert abs(shown - RGB[..., ::-1]).max() <= 2


@pytest.mark.parametrize("name", ["a.svs", "a.tif"])
def test_a_bad_tile_costs_only_its_surroundings_on_any_thread(tmp_path, name):
    rgb, path = np.tile(RGB, (5, 4, 1)), tmp_path / name
    if name == "a.svs":
        write_svs(path, [rgb, rgb[::8, ::8]], 0.5)
    else:
        tifffile.imwrite(path, rgb, tile=(128, 128), compression="zlib")
    spoil_tile(path, 0)
    with open_slide(path) as slide, ThreadPoolExecutor(3) as pool:
        for pixels in pool.map(lambda _: slide.read(slide.bounds, (800, 750)), range(4)):
            assert pixels.unread[:128, :128].all() and pixels.unread.sum() == 128**2
            np.testing.assert_array_equal(pixels.rgb[~pixels.unread], rgb[~pixels.unread])


@pytest.mark.parametrize("factor", [1, 2, 3, 4, 8])
def test_a_view_at_a_whole_factor_is_the_mean_of_the_pixels(tmp_path, factor):
    rgb = np.random.default_rng(0).integers(0, 256, (1400, 1400, 3), np.uint8)
    side = 1200 // factor
    with open_slide(write_svs(tmp_path / "a.svs", [rgb], 0.5)) as slide:
        shown = np.asarray(slide.display((101, 50, 1200, 1200), (side, side)))
        beyond = np.asarray(slide.display((800, 0, 1200, 1200), (side, side)))
    means = rgb[50:1250, 101:1301].reshape(side, factor, side, factor, 3).mean(axis=(1, 3))
    assert np.abs(shown - means).max() <= 1
    assert beyond[:, side // 2 :].min() == 255 > beyond[:, : side // 2].mean()


def test_a_jpeg_tile_that_breaks_off_is_unread_and_not_grey(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.tile(RGB, (3, 3, 1)), compression="jpeg", **TILED)
    with tifffile.TiffFile(path) as tiff, path.open("rb+") as file:
        file.seek(tiff.pages[0].dataoffsets[1] - 500)
        file.write(bytes(500))
    unread = whole(path).unread
    assert unread[:64, :64].all() and unread.mean() < 0.1


def write_sample(path):
    if path.suffix == ".svs":
        write_svs(path, [RGB, RGB[::2, ::2]], 0.5, tile=64)
    elif path.suffix == ".tif":
        with tifffile.TiffWriter(path) as tiff:
            tiff.write(RGB, subifds=1, compression="zlib", **TILED)
            tiff.write(RGB[::2, ::2], subfiletype=1, compression="zlib", **TILED)
    else:
        save(path, RGB)
    return path.read_bytes()


@pytest.mark.parametrize("suffix", [".svs", ".tif", ".png", ".jpg"])
def test_truncated_files_are_refused_in_silence(tmp_path, suffix, capfd):
    path = tmp_path / f"a{suffix}"
    content = write_sample(path)
    for length in (0, 3, 9, 100, *range(500, len(content) - 100, len(content) // 25)):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=path.name):
            open_slide(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".svs", ".tif", ".png", ".jpg"])
def test_a_damaged_header_opens_or_is_refused(tmp_path, suffix):
    path, random = tmp_path / f"a{suffix}", np.random.default_rng(1)
    content, refused = write_sample(path), 0
    for _ in range(60):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(0, 260, 2)] = random.integers(0, 256, 2)
        path.write_bytes(damaged.tobytes())
        try:
            with open_slide(path) as slide:
                assert slide.read((0, 0, 100, 100), (70, 70)).rgb.shape == (70, 70, 3)
        except InputError:
            refused += 1
    assert refused


def test_an_oversized_picture_is_refused_from_its_header(tmp_path):
    content = bytearray(save(tmp_path / "a.png", RGB).read_bytes())
    content[16:24] = struct.pack(">II", 60_000, 60_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match="too large"):
        open_slide(tmp_path / "a.png")


def test_a_mirax_preview_is_not_taken_for_the_slide(tmp_path):
    with pytest.raises(InputError, match="data folder"):
        open_slide(save(tmp_path / "a.mrxs", RGB, format="JPEG"))


def test_folders_yield_each_slide_once_and_no_results(tmp_path):
    for name in ("b.SVS", "deep/a.png", "notes.txt", "._b.svs", "r/overlay.png", "r/result.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link.svs").symlink_to(tmp_path / "b.SVS")
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    found = find_slides([tmp_path, tmp_path / "b.SVS"], result_files)
    assert found == [tmp_path / "b.SVS", tmp_path / "deep" / "a.png"]


def test_a_fingerprint_says_what_it_covers(tmp_path, monkeypatch):
    a, b = tmp_path / "a", tmp_path / "b"
    a.write_bytes(b"abc")
    b.write_bytes(bytes(3 << 20))
    assert fingerprints.fingerprint([a]).sha256.startswith("ba7816bf")
    assert fingerprints.fingerprint([a, b]) == fingerprints.fingerprint([b, a])
    assert fingerprints.fingerprint([a, b]).covers == "every byte of each of 2 files"
    monkeypatch.setattr(fingerprints, "WHOLE_FILE_BYTES", 2 << 20)
    before = fingerprints.fingerprint([b])
    b.write_bytes(bytes(3 << 19) + b"x" + bytes((3 << 19) - 1))
    assert "samples" in before.covers and fingerprints.fingerprint([b]) != before


def test_a_level_that_was_rounded_down_is_read_to_its_edge(tmp_path):
    with open_slide(write_phantom(tmp_path / "a.svs", 2000, 1500)) as slide:
        assert slide.levels[2].height == 93
        assert slide.read((0, 0, 2000, 1504), (125, 94)).rgb[-1].min() > 200
