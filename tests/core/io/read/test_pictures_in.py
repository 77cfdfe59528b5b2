import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from PIL import ImageOps

from segstudio.core import SegstudioError, read_frames, read_image, segment
from segstudio.core.io.read.folders import IMAGE_SUFFIXES
from segstudio.core.io.read.images import probe_image, read_overview
from segstudio.core.io.read.sources import limits


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, photo, suffix, orientation):
    path, exif = tmp_path / f"a{suffix}", Pillow.Exif()
    exif[0x0112] = orientation
    Pillow.fromarray(photo).save(path, exif=exif)
    with path.open("rb") as file:
        expected = np.asarray(ImageOps.exif_transpose(Pillow.open(file)))
    assert_array_equal(read_image(path).pixels, expected)
    assert probe_image(path).shape == expected.shape[:2]


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.bmp", "a.tif"])
def test_palette_gives_colours(tmp_path, photo, name):
    picture = Pillow.fromarray(photo).quantize(16)
    picture.save(tmp_path / name)
    assert_array_equal(read_image(tmp_path / name).pixels, picture.convert("RGB"))


@pytest.mark.parametrize(("name", "tolerance"), [("a.jpg", 4), ("a.tif", 0)])
def test_cmyk_gives_rgb(tmp_path, photo, name, tolerance):
    Pillow.fromarray(photo).convert("CMYK").save(tmp_path / name, **{"quality": 98} if tolerance else {})
    assert np.abs(read_image(tmp_path / name).pixels.astype(int) - photo).mean() <= tolerance


@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_sixteen_bit_png(tmp_path, rng, samples):
    stored = rng.integers(1, 65536, (9, 7, samples), np.uint16)
    has_alpha = samples % 2 == 0
    stored[0, 0, -1] = 0
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(stored))
    image = read_image(tmp_path / "a.png")
    assert_array_equal(image.pixels, stored[..., : samples - has_alpha], strict=True)
    assert (~image.valid).sum() == has_alpha


@pytest.mark.parametrize(("magic", "bands"), [("P5", 1), ("P6", 3), ("P2", 1)])
@pytest.mark.parametrize("largest", [4095, 65535])
def test_deep_netpbm_keeps_its_values(tmp_path, rng, magic, bands, largest):
    stored = rng.integers(0, largest, (5, 6, bands), np.uint16)
    body = " ".join(map(str, stored.ravel())).encode() if magic == "P2" else stored.astype(">u2").tobytes()
    (tmp_path / "a.pnm").write_bytes(f"{magic}\n# note\n6 5\n{largest}\n".encode() + body)
    assert_array_equal(read_image(tmp_path / "a.pnm").pixels, stored, strict=True)


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif", "palette.png", "key.png"])
def test_transparent_pixels_get_label_zero(tmp_path, photo, name):
    alpha = np.full(photo.shape[:2], 255, np.uint8)
    alpha[:20, :30] = 0
    picture = Pillow.fromarray(np.dstack([photo, alpha]))
    if name == "key.png":
        keyed = np.where(alpha[..., None], photo, np.uint8([1, 255, 2]))
        Pillow.fromarray(keyed).save(tmp_path / name, transparency=(1, 255, 2))
    else:
        (picture.quantize(32) if name == "palette.png" else picture).save(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image.band_count == 3
    assert_array_equal(segment(image, 100) > 0, alpha > 0)


def test_an_animation_is_a_series_but_a_phone_photo_is_not(tmp_path, photo):
    first, second = Pillow.fromarray(photo), Pillow.fromarray(255 - photo)
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    first.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[second])
    assert_array_equal([frame.pixels for frame in read_frames(tmp_path / "a.png")], [photo, 255 - photo])
    assert probe_image(tmp_path / "a.jpg").frame_count == 1


def test_content_decides_and_dpi_is_no_pixel_size(tmp_path, photo):
    for kind in ("PNG", "TIFF"):
        Pillow.fromarray(photo).save(tmp_path / "a.jpg", kind, dpi=(300, 300))
        info = probe_image(tmp_path / "a.jpg")
        assert (info.is_photo, info.pixel_size) == (True, None)
        assert_array_equal(read_image(tmp_path / "a.jpg").pixels, photo)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".bmp", ".ppm", ".gif", ".tif", ".jp2"])
@pytest.mark.parametrize("share", [0.002, 0.1, 0.5, 0.9])
def test_truncated_file(tmp_path, photo, suffix, share, capfd):
    path = tmp_path / f"a{suffix}"
    Pillow.fromarray(photo).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(SegstudioError, match=rf"^[^\n]*a\{suffix} [^\n]*\.$"):
        read_image(path)
    assert capfd.readouterr().err == ""


def test_what_is_no_image(tmp_path):
    (tmp_path / "text.png").write_text("Dear all,")
    (tmp_path / "empty.png").touch()
    for name, cause in [
        ("text.png", "not an image"),
        ("empty.png", "empty"),
        ("x", "not exist"),
        ("", "folder"),
    ]:
        with pytest.raises(SegstudioError, match=cause):
            read_image(tmp_path / name)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 60_000, 50_000, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(
        SegstudioError, match=r"60000×50000 pixels, more than the 500 megapixels.*working size"
    ):
        read_image(tmp_path / "a.png")


def test_too_little_memory_is_refused_from_the_header(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", shape=(5000, 5000), dtype="uint8")
    monkeypatch.setattr(limits, "available_memory", lambda: 10**8)
    with pytest.raises(SegstudioError, match=r"0.1 GB are free.*working size"):
        read_image(tmp_path / "a.tif")


def test_mask_and_area(tmp_path, photo):
    Pillow.fromarray(photo).save(tmp_path / "a.png")
    inside = np.zeros(photo.shape[:2], bool)
    inside[10:30, 5:45] = True
    Pillow.fromarray(inside).save(tmp_path / "mask.png")
    ring = "[[5,10],[45,10],[45,30],[5,30],[5,10]]"
    (tmp_path / "mask.geojson").write_text(f'[{{"geometry":{{"type":"Polygon","coordinates":[{ring}]}}}}]')
    for mask in (inside, tmp_path / "mask.png", tmp_path / "mask.geojson"):
        assert_array_equal(read_image(tmp_path / "a.png", mask=mask).valid, inside)
    assert_array_equal(read_image(tmp_path / "a.png", area=(5, 10, 40, 20)).valid, inside)
    with pytest.raises(SegstudioError, match="is 80×59 pixels, but"):
        read_image(tmp_path / "a.png", mask=inside[1:])
    with pytest.raises(SegstudioError, match="outside"):
        read_image(tmp_path / "a.png", area=(80, 0, 5, 5))


def test_public_sample_files(data):
    """Each file has the size and type that its list gives, and the pixels that a second decoder sees."""
    import cv2
    import rasterio

    folder = data / "formats"
    rows = [
        [cell.strip() for cell in line.split("|")]
        for line in (folder / "SOURCES.md").read_text().splitlines()
    ]
    listed = {row[1]: row for row in rows if len(row) > 8 and (folder / row[1]).suffix in IMAGE_SUFFIXES}
    assert len(listed) == 40
    for name, row in listed.items():
        image = read_image(folder / name, 0)
        assert (f"{image.shape[1]} x {image.shape[0]}", image.pixels.dtype.name) == (row[5], row[7]), name
        assert read_overview(folder / name, 0, 64).pixels.dtype == image.pixels.dtype
        if name.startswith(("geo", "tif_float")):
            with rasterio.open(folder / name) as dataset:
                expected = np.moveaxis(dataset.read(), 0, 2)[..., : image.band_count]
                assert_array_equal(image.valid, dataset.dataset_mask() > 0, name)
        elif name.startswith("video"):
            expected = cv2.VideoCapture(str(folder / name)).read()[1][..., ::-1]
        elif "palette" in name or "g4" in name:
            with (folder / name).open("rb") as file:
                picture = ImageOps.exif_transpose(Pillow.open(file))
                expected = np.atleast_3d(picture if "g4" in name else picture.convert("RGBA"))[..., :3]
        else:
            flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR if image.band_count == 3 else 0)
            expected = np.atleast_3d(cv2.imread(str(folder / name), flags))[..., ::-1]
        lossy = "jp" in name or "webp" in name or "mp4" in name
        assert np.abs(image.pixels.astype(float) - expected)[image.valid].mean() <= 1.5 * lossy, name
