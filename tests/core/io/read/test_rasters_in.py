import json
import socketserver
import threading

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from rasterio.warp import transform_geom

from segstudio.core import SegstudioError, read_image
from segstudio.core.io.read.folders import file_digest
from segstudio.core.io.read.images import probe_image, read_overview
from segstudio.core.io.read.sources.choice import open_source


def vrt(*sources, relative=1):
    bands = "".join(
        f'<VRTRasterBand dataType="UInt16" band="{band}"><Description>B{band}</Description><SimpleSource>'
        f'<SourceFilename relativeToVRT="{relative}">{source}</SourceFilename><SourceBand>1</SourceBand>'
        "</SimpleSource></VRTRasterBand>"
        for band, source in enumerate(sources, 1)
    )
    place = "<SRS>EPSG:32633</SRS><GeoTransform>500000, 10, 0, 4600000, 0, -10</GeoTransform>"
    return f'<VRTDataset rasterXSize="80" rasterYSize="60">{place}{bands}</VRTDataset>'


def test_place_and_nodata(write_raster, photo):
    pixels = np.maximum(photo, 1)
    pixels[:5], pixels[9, 9, 0] = 0, 0
    image = read_image(write_raster("zone #1 é!.tif", pixels, nodata=0, interleave="band"))
    assert_array_equal(image.pixels, pixels)
    assert not image.valid[:5].any() and image.valid[5:].all()
    assert (image.pixel_size, image.georeference.transform) == (10, (10, 0, 500_000, 0, -10, 4_600_000))


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:2263", (10, 0, 1e6, 0, -10, 2e5), 3.048),
        ("EPSG:4326", (1e-4, 0, 10, 0, -1e-4, 60), 11.15 * 0.5**0.5),
        ("EPSG:3857", (10, 0, 0, 0, -10, 8_399_738), 5),
    ],
)
def test_pixel_size_is_metres_on_the_ground(write_raster, photo, crs, transform, metres):
    path = write_raster("a.tif", photo, crs=crs, transform=rasterio.Affine(*transform))
    assert probe_image(path).pixel_size == pytest.approx(metres, rel=0.005)


@pytest.mark.parametrize(
    "profile", [{}, {"photometric": "minisblack"}, {"photometric": "rgb"}, {"nodata": 0}]
)
def test_near_infrared_stays_a_band_however_it_is_tagged(write_raster, photo, profile):
    pixels = np.dstack([np.maximum(photo, 1), photo[..., 1]])
    pixels[:3, :, 3] = 0
    image = read_image(write_raster("a.tif", pixels, **profile))
    assert_array_equal(image.pixels, pixels)
    assert image.valid.all()


@pytest.mark.parametrize(("dtype", "nodata"), [("f4", -9999), ("i2", -1), ("u2", 65535), ("u2", 0)])
def test_nodata_in_one_band_is_enough_unless_that_band_is_empty(write_raster, photo, dtype, nodata):
    pixels = photo.astype(dtype) + 1
    pixels[:3, :, 2] = nodata
    valid = read_image(write_raster("a.tif", pixels, nodata=nodata)).valid
    assert not valid[:3].any() and valid[3:].all()
    pixels[..., 1] = nodata
    image = read_image(write_raster("b.tif", pixels, nodata=nodata))
    assert_array_equal(image.valid, valid)
    assert not image.pixels[..., 1].any()


def test_declared_scales_are_applied_but_not_to_labels(write_raster, photo):
    stored = photo.astype(np.uint16) + 1000
    stored[0] = 0
    with rasterio.open(path := write_raster("a.tif", stored, nodata=0), "r+") as dataset:
        dataset.scales, dataset.offsets = (1e-4, 2e-4, 1), (-0.1, -0.2, 0)
    image = read_image(path)
    assert image.pixels.dtype == probe_image(path).dtype == "float32"
    assert np.allclose(image.pixels[1:], photo[1:] * [1e-4, 2e-4, 1] + [0, 0, 1000], atol=1e-7)
    assert not image.valid[0].any() and image.valid[1:].all()
    with open_source(path, indexed=True) as source:
        assert_array_equal(source.read(0).pixels, stored, strict=True)


def test_alpha_mask_palette_and_overviews(write_raster, photo):
    inside = np.ones(photo.shape[:2], bool)
    inside[:, :20] = False
    with rasterio.open(masked := write_raster("masked.tif", photo), "r+") as dataset:
        dataset.write_mask(inside)
        dataset.build_overviews([2])
    for path in (masked, write_raster("alpha.tif", np.dstack([photo, inside * np.uint8(255)]))):
        image = read_image(path)
        assert_array_equal(image.pixels, photo)
        assert_array_equal(image.valid, inside)
        assert_array_equal(read_overview(path, 0, 40).valid, inside[::2, ::2])
    with rasterio.open(classes := write_raster("classes.tif", inside.astype(np.uint8)), "r+") as dataset:
        dataset.write_colormap(1, {0: (1, 2, 3), 1: (9, 8, 7)})
    assert_array_equal(read_image(classes).pixels, np.where(inside[..., None], [9, 8, 7], [1, 2, 3]))


def test_jpeg_2000_bands_stacked_by_a_vrt(tmp_path, write_raster, photo):
    pixels = photo.astype(np.uint16) * 40
    for band in range(3):
        write_raster(f"B{band}.jp2", pixels[..., band], driver="JP2OpenJPEG", reversible=True, quality=100)
    (tmp_path / "scene.vrt").write_text(vrt("B0.jp2", "B1.jp2", "B2.jp2"))
    scene, band = read_image(tmp_path / "scene.vrt"), read_image(tmp_path / "B1.jp2")
    assert_array_equal(scene.pixels, pixels, strict=True)
    assert_array_equal(band.pixels[..., 0], pixels[..., 1], strict=True)
    assert scene.band_names == ("B1", "B2", "B3")
    assert scene.georeference.transform == band.georeference.transform
    digest = file_digest(tmp_path / "scene.vrt")
    (tmp_path / "B2.jp2").write_bytes((tmp_path / "B1.jp2").read_bytes())
    assert file_digest(tmp_path / "scene.vrt") != digest
    (tmp_path / "B2.jp2").unlink()
    with pytest.raises(SegstudioError, match=r"B2\.jp2, which does not exist"):
        read_image(tmp_path / "scene.vrt")


def test_world_file(tmp_path, photo):
    Pillow.fromarray(photo).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n101\n199\n")
    image = read_image(tmp_path / "a.png")
    assert_array_equal(image.pixels, photo)
    assert image.georeference.transform == (2, 0, 100, 0, -2, 200)


def test_area_of_interest_in_degrees(tmp_path, write_raster, photo):
    ring = [
        (500_000 + 10 * x, 4_600_000 - 10 * y) for x, y in [(5, 10), (45, 10), (45, 30), (5, 30), (5, 10)]
    ]
    polygon = transform_geom("EPSG:32633", "EPSG:4326", {"type": "Polygon", "coordinates": [ring]})
    (tmp_path / "field.geojson").write_text(json.dumps(polygon))
    valid = read_image(write_raster("a.tif", photo), mask=tmp_path / "field.geojson").valid
    assert valid[10:30, 5:45].all() and valid.sum() == 800


def test_truncated_geotiff(write_raster, photo):
    path = write_raster("a.tif", photo, compress="deflate")
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(SegstudioError, match="cut short"):
        read_image(path)


@pytest.fixture
def server():
    """The address of a server of this test's own, and the list of connections made to it."""
    visits = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *visit: visits.append(visit)) as listener:
        thread = threading.Thread(target=listener.serve_forever, args=(0.01,))
        thread.start()
        yield f"http://127.0.0.1:{listener.server_address[1]}/a.tif", visits
        listener.shutdown()
        thread.join()


def test_no_file_makes_gdal_reach_the_network(tmp_path, write_raster, photo, server):
    url, visits = server
    remote = vrt(f"/vsicurl/{url}", relative=0)
    write_raster("with_overview.tif", photo)
    files = {
        "curl.vrt": remote,
        "plain.vrt": vrt(url, relative=0),
        "upper.vrt": remote.replace("SourceFilename", "SOURCEFILENAME"),
        "named_otherwise.tif": remote,
        "nested.vrt": vrt("curl.vrt"),
        "service.xml": f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>",
        "service.vrt": vrt("service.xml"),
        "with_overview.tif.ovr": remote,
        "playlist.mp4": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for name in files:
        with pytest.raises(SegstudioError):
            read_image(tmp_path / name.removesuffix(".ovr"))
    (tmp_path / "crs.vrt").write_text(vrt("local.tif").replace("EPSG:32633", url))
    write_raster("local.tif", photo)
    assert read_image(tmp_path / "crs.vrt").georeference.crs is None
    assert visits == []
