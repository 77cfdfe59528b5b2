import numpy as np
import pytest
import rasterio
from rasterio import Affine
from skimage import data as samples

from segstudio.core.imaging.tiles import tile_grid
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ORDERED, ImageRef, Origin, Tile, VerdictRecord

UTM = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 4_600_000)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def photo():
    return samples.astronaut()[40:160:2, 140:300:2].copy()


@pytest.fixture
def write_raster(tmp_path):
    """Write (H, W, bands) pixels through GDAL, by default as a GeoTIFF in UTM."""

    def write(name, pixels, **profile):
        planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
        size = dict(zip(("count", "height", "width"), planes.shape, strict=True))
        profile = {"driver": "GTiff", "dtype": planes.dtype, **UTM, **size, **profile}
        with rasterio.open(tmp_path / name, "w", **profile) as dataset:
            dataset.write(planes)
        return tmp_path / name

    return write


@pytest.fixture
def write_video(tmp_path):
    av = pytest.importorskip("av")

    def write(name, frames, codec="mpeg4", rotation=0, **options):
        with av.open(tmp_path / name, "w", options=options) as container:
            stream = container.add_stream(codec, rate=25, options={"bf": "2", "g": "12"})
            stream.height, stream.width = frames[0].shape[:2]
            stream.bit_rate = 4_000_000
            if rotation:
                stream.set_display_rotation(rotation)
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())
        return tmp_path / name

    return write


GRID = tile_grid((720, 960))


@pytest.fixture(scope="session")
def simulate():
    """Verdicts of an observer who says well where `score` of a step, plus logistic noise, is within ±1.5."""

    def verdicts(
        count,
        score=lambda k, uw, **_: 1.5 * np.log(k / 100) - 6 * (uw - 0.4),
        noise=1.0,
        images=10,
        seed=0,
        setup=None,
        size=NATIVE,
        origin=Origin.RANDOM,
        **image_fields,
    ):
        rng, setup, records = np.random.default_rng(seed), setup or Setup(), []
        for index in range(count):
            parameters = {"k": 10 ** rng.uniform(0, 4)}
            for each in setup.segmenter.parameters:
                parameters[each.name] = np.exp(rng.uniform(np.log(each.low), np.log(each.high)))
            features = {
                "uw": rng.uniform(0, 0.8),
                "contrast": 2 ** rng.uniform(1, 6),
                "noise": rng.uniform(1, 5),
            }
            felt = score(**parameters, **features) + noise * rng.logistic()
            row, col = (int(place) for place in rng.integers(6, size=2))
            tile = None
            if images:
                image = ImageRef(f"digest {index % images}", name="/home/someone/a.png", **image_fields)
                tile = Tile(image, size, GRID.rect(row, col), row, col)
            verdict = ORDERED[np.searchsorted([-1.5, 1.5], felt)]
            records.append(
                VerdictRecord(verdict, parameters, features, setup, size, tile, "a", origin, index)
            )
        return records

    return verdicts
