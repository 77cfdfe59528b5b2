"""What a user says about files, and a model's bands, in projects and commands."""

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from skimage.data import astronaut

from segstudio.core import SegstudioError, adaptive_segment
from segstudio.core.imaging.contrast import ShownBand
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.normalised import BandMapping
from segstudio.core.imaging.reading import Reading
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.io.read.sources.base import Source
from segstudio.core.model.checks import with_bands_of
from segstudio.core.model.file import starter_model
from segstudio.core.project import Project
from segstudio.core.project.adding import add_images, describe_file, read_anew
from segstudio.core.project.locating import locate_images
from segstudio.core.project.opening import default_project_path
from segstudio.core.session import image_cache

PHOTO = astronaut()[::4, ::4]


def model_of(names, use=None):
    model = starter_model()
    setup = model.setup.model_copy(update={"bands": BandMapping(use=use)})
    counted = {"band_counts": (len(names),), "band_names": tuple(filter(None, names))}
    return model.model_copy(update={"setup": setup, **counted})


def image_of(names, pixels=None):
    pixels = np.random.default_rng(0).random((4, 4, len(names))) if pixels is None else pixels
    return Image(pixels, np.ones(pixels.shape[:2], bool), band_names=tuple(filter(None, names)))


@pytest.mark.parametrize(
    ("judged", "use", "given", "found"),
    [
        (["red", "nir"], None, ["blue", "NIR", "Red"], (2, 1)),
        (["red", "nir"], None, ["nir", "red"], (1, 0)),
        (["red", "nir"], None, ["red", "nir"], None),
        (["red", "nir"], None, ["B4", "B8"], None),
        (["DAPI", "GFP", "RFP"], (1,), ["GFP"], (0,)),
        (["", "", ""], None, ["", "", "", ""], (0, 1, 2)),
        (["", "", ""], (2, 0), ["a", "b", "c", "d"], (2, 0)),
        (["Layer_1", "Layer_2"], None, ["Band 1", "Band 2", "Band 3"], (0, 1)),
        (["red", "nir"], None, ["red", "green", "blue"], "uses the band nir"),
        (["", "", "", ""], None, ["", ""], "with 4 bands"),
        ([""], None, ["", "", ""], "with 1 band,"),
    ],
)
def test_a_model_finds_its_bands(judged, use, given, found):
    if isinstance(found, str):
        with pytest.raises(SegstudioError, match=found):
            with_bands_of(model_of(judged, use), image_of(given))
    else:
        assert with_bands_of(model_of(judged, use), image_of(given)).setup.bands.use == found


def test_further_bands_change_no_label():
    model = model_of(["r", "g", "b"])
    wider = image_of(["x", "b", "g", "r"], np.dstack([PHOTO[::-1, :, 0], PHOTO[..., ::-1]]))
    assert_array_equal(adaptive_segment(wider, model).labels, adaptive_segment(PHOTO, model).labels)


def test_a_project_reads_its_files_anew(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.moveaxis(PHOTO, 2, 0), photometric="minisblack")
    with Project.create(tmp_path / "a.segstudio") as project:
        add_images(project, [tmp_path])
        for reading, bands in ((Reading(pixel_size=2, stack="bands"), [3]), (Reading(), [1, 1, 1])):
            project.save_settings(project.settings.changed(reading=reading))
            read_anew(project)
            images = list(project.images.values())
            assert [image.ref.band_count for image in images] == bands
            read = [image_cache.ImageCache().frames.read(image) for image in images]
            assert_array_equal(np.dstack([image.pixels for image in read]), PHOTO)
            assert read[0].pixel_size == images[0].ref.pixel_size == reading.pixel_size


def test_a_zarr_folder_is_one_image_of_a_project(tmp_path):
    path = tmp_path / "a.zarr"
    zarr.create_array(path, data=PHOTO)
    assert default_project_path([path]).parent == tmp_path
    with Project.create(tmp_path / "a.segstudio") as project:
        add_images(project, [path])
        path.rename(tmp_path / "b.zarr")
        assert locate_images(project) == []
        assert [image.path.name for image in project.images.values()] == ["b.zarr"]


def test_a_tile_of_a_large_raster_shows_other_bands_and_reads_its_surroundings(tmp_path, monkeypatch):
    pixels = np.dstack([PHOTO, PHOTO[::-1]]).astype(np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, tile=(32, 32), photometric="minisblack", planarconfig="contig"
    )
    monkeypatch.setattr(image_cache, "_LARGEST_HELD_WHOLE", 0)
    (image,), cache, window = describe_file(tmp_path / "a.tif"), image_cache.ImageCache(), Rect(9, 5, 30, 20)
    bands, asked, read = BandMapping(use=(0,), range=(0, 255)), [], Source.read
    monkeypatch.setattr(Source, "read", lambda self, *where: asked.append(where[2]) or read(self, *where))
    assert_array_equal(cache.window(image, bands, NATIVE, window).values, pixels[window.slices][..., :1])
    assert asked == [window]
    shown = ShownBand(band=5, levels=(0, 255)), ShownBand(band=3, levels=(0, 510)), ShownBand(band=4)
    rgb, part = cache.tile_picture(image, bands, shown, NATIVE, window)[0], pixels[window.slices]
    assert_array_equal(rgb[..., :2], np.dstack([part[..., 5], (part[..., 3] + 1) // 2]))
    assert_array_equal(
        rgb, cache.picture(image, bands, shown, image.shape, Rect(0, 0, 128, 128))[0][window.slices]
    )
    cache.frames.close()


def test_segment_takes_a_pixel_size_and_a_stack_as_bands(run, tmp_path):
    zarr.create_array(tmp_path / "in" / "stack.ome.zarr", data=np.moveaxis(PHOTO, 2, 0))
    run(
        "segment",
        "in",
        "-o",
        "out",
        "--k",
        300,
        "--pixel-size",
        "0.5um",
        "--stack",
        "bands",
        "--format",
        "csv",
    )
    (table,) = (tmp_path / "out").glob("stack*.regions.csv")
    rows = np.genfromtxt(table, delimiter=",", names=True, encoding="utf-8-sig")
    assert rows["area_um2"].sum() == pytest.approx(128 * 128 / 4) and "mean_3" in rows.dtype.names
