import numpy as np
import pytest
import rasterio
from rasterio import Affine
from skimage import data as samples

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
