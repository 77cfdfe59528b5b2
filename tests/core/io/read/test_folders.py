import errno
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow

from segstudio.core import SegstudioError, export
from segstudio.core.io.read.folders import find_images, scan_images
from segstudio.core.io.read.label_maps import read_label_maps

REGIONS = np.kron(np.arange(12, dtype=np.uint8).reshape(3, 4), np.ones((20, 20), np.uint8))


def save(folder, pixels, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Pillow.fromarray(pixels).save(folder / name)
    return [folder / name for name in names]


def test_a_folder_as_it_really_is(tmp_path, photo):
    # Real pictures, though some are named like masks or outputs.
    names = ["brain.mean.png", "face.jpg", "face_mask.jpg", "img2.PNG", "img10.TIF", "wine labels.png"]
    images = save(tmp_path, photo, *names, "Größe 1/細胞.JPEG", "labels/face.png")
    images += save(tmp_path, REGIONS, "z/chart_labels.png")
    masks = save(tmp_path, REGIONS, "img2_mask.png", "img10_cp_masks.tif", "gt_face.png", "masks/face.png")
    save(tmp_path, photo, "._face.jpg", ".cache/a.png", "__MACOSX/b.png")
    (tmp_path / "Thumbs.db").write_bytes(b"\0")
    (tmp_path / "z" / "loop").symlink_to(tmp_path)
    outputs = [tmp_path / name for name in ("result.tif", "result.png", "face.kmap.tif")]
    for format, path in zip(("tif", "png", "kmap"), outputs, strict=True):
        export(format, path, photo, None, REGIONS, 5.0)
    scan = scan_images([tmp_path, images[0]])
    assert list(scan.images) == images
    assert set(scan.left_out) == {*masks, *outputs}
    assert find_images([masks[0]]) == masks[:1]


def test_nothing_found(tmp_path):
    with pytest.raises(SegstudioError, match="no images in"):
        find_images([tmp_path])
    with pytest.raises(SegstudioError, match="typo does not exist"):
        find_images([tmp_path / "typo"])


def test_label_maps_of_every_kind(tmp_path, rng):
    save(tmp_path, REGIONS, "gray.png")
    save(tmp_path, REGIONS.astype(np.float32), "float.tif")
    save(tmp_path, np.dstack([REGIONS, REGIONS * 0, REGIONS * 0, (REGIONS > 0) * np.uint8(255)]), "clear.png")
    palette = Pillow.fromarray(REGIONS).convert("P")
    palette.putpalette([9, 9, 9] * 256)
    palette.save(tmp_path / "palette.png")
    np.save(tmp_path / "array.npy", REGIONS)
    for path in tmp_path.iterdir():
        (found,) = read_label_maps(path)
        assert_array_equal(found.regions, REGIONS, path.name)
        assert found.regions.dtype.kind in "iu" and found.valid is None
    (coloured,) = read_label_maps(
        *save(tmp_path, rng.integers(0, 256, (12, 3), np.uint8)[REGIONS], "rgb.png")
    )
    assert len(np.unique(coloured.regions)) == len(np.unique(coloured.regions * 12 + REGIONS)) == 12
    cells = np.array([{"Segmentation": each, "Boundaries": each > 1} for each in (REGIONS, REGIONS // 2)])
    scipy.io.savemat(tmp_path / "truth.mat", {"groundTruth": cells})
    assert_array_equal(
        [each.regions for each in read_label_maps(tmp_path / "truth.mat")], [REGIONS, REGIONS // 2]
    )


def test_declared_nodata_leaves_labels_out(write_raster):
    (found,) = read_label_maps(write_raster("a.tif", REGIONS, nodata=5))
    assert_array_equal(found.valid, REGIONS != 5)


def test_what_is_no_label_map(tmp_path):
    save(tmp_path, REGIONS, "lossy.jpg")
    tifffile.imwrite(tmp_path / "fractions.tif", REGIONS / 7)
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.save(tmp_path / "line.npy", np.arange(4))
    (tmp_path / "text.mat").write_text("no")
    for path in tmp_path.iterdir():
        with pytest.raises(SegstudioError, match=path.name):
            read_label_maps(path)


def test_what_cannot_be_reached_or_read_is_named(tmp_path, photo, monkeypatch):
    images = save(tmp_path, photo, "a.png", "z.png", "private/b.png")
    (tmp_path / "loop.png").symlink_to("loop.png")
    (tmp_path / "gone.png").symlink_to("moved.png")
    for name in ("scan.vsi", "b.psd", "notes.txt", "a.pgw", "a.png.aux.xml", "p.segstudio", "LICENSE"):
        (tmp_path / name).write_text("1")
    scandir = os.scandir

    def as_an_ordinary_user(path):
        if Path(path).name == "private":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_an_ordinary_user)
    scan = scan_images([tmp_path])
    assert list(scan.images) == images[:2]
    gone, loop, private, formats = scan.notes
    assert "gone.png" in gone and "loop.png" in loop and "private" in private and "denied" in private
    assert "2 files" in formats and "b.psd, scan.vsi" in formats
    with pytest.raises(SegstudioError, match="denied"):
        scan_images([tmp_path / "private"])


def test_other_tools_masks_and_working_files_are_no_images(tmp_path, photo):
    images = save(tmp_path, photo, "b_outlines.png", "well_img.tif", "01/t000.tif", "x_json/img.png")
    others = save(tmp_path, photo, "well_flows.tif", "well_img_Probabilities.tif", "x_json/label_viz.png")
    others += save(
        tmp_path, REGIONS, "well_masks.tif", "well_img_Simple Segmentation.tif", "x_json/label.png"
    )
    others += save(tmp_path, REGIONS, "01_GT/SEG/man_seg000.tif", "01_GT/TRA/man_track000.tif")
    scan = scan_images([tmp_path])
    assert (list(scan.images), set(scan.left_out)) == (images, set(others))
