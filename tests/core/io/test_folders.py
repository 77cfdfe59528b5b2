import numpy as np
import pytest
import scipy.io
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow

from segstudio.core import SegstudioError, export
from segstudio.core.io.folders import find_images, scan_images
from segstudio.core.io.label_maps import read_label_maps
from segstudio.core.io.truths import TruthFolder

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


def test_find_truth(tmp_path, photo):
    images = save(
        tmp_path, photo, "images/val/1.jpg", "images/val/11.png", "images/val/2.jpg", "beside/a.tif"
    )
    truths = save(
        tmp_path, REGIONS, "gt/val/1.png", "gt/val/11_mask.tif", "gt/train/1.png", "beside/a_labels.tif"
    )
    assert [TruthFolder(tmp_path / "gt").find(image) for image in images[:3]] == [*truths[:2], None]
    assert TruthFolder(tmp_path / "beside").find(images[3]) == truths[3]
    with pytest.raises(SegstudioError, match="Both"):
        TruthFolder(tmp_path / "gt").find(tmp_path / "1.jpg")
