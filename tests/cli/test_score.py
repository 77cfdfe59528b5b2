import json

import numpy as np
import PIL.Image
import pytest
from skimage import data as samples

from segstudio.core import score_all, segment

PHOTO = samples.coffee()[::4, ::4]


@pytest.fixture
def maps(tmp_path):
    maps = {
        "one": np.zeros(PHOTO.shape[:2], int),
        "fine": segment(PHOTO, 50) - 1,
        "coarse": segment(PHOTO, 900),
    }
    PIL.Image.fromarray(PHOTO).save(tmp_path / "photo.png")
    for name, labels in maps.items():
        np.save(tmp_path / f"{name}.npy", labels)
    return maps


def test_json_has_the_cores_scores_in_the_order_given(run, maps):
    files = [f"{name}.npy" for name in maps]
    done = run("score", "photo.png", *files, "--target-scale", 12, "--truth", "coarse.npy", "--json")
    objects = json.loads(done.stdout, parse_constant=pytest.fail)
    assert [each["labels"] for each in objects] == files
    for found, labels in zip(objects, maps.values(), strict=True):
        assert dict(score_all(PHOTO, labels, 12, [maps["coarse"]])).items() <= found.items()
    assert objects[0]["q0"] is None and objects[2]["rank"] == 1


def test_the_table_ranks_and_explains(run, maps):
    lines = run("score", "photo.png", "one.npy", "fine.npy").stdout.splitlines()
    assert lines[1].split() == ["Rank", "by", "Q_0", "none", "1"]
    values, meaning = (line for line in lines if line.startswith("Q_0"))
    assert values.split()[1] == "undefined" and meaning.endswith("Higher is better.")


@pytest.mark.parametrize("arguments", [["fine.npy", "small.npy"], ["fine.npy", "--truth", "small.npy"]])
def test_a_map_of_the_wrong_size_is_named(run, maps, tmp_path, arguments):
    np.save(tmp_path / "small.npy", maps["fine"][:10, :20])
    done = run("score", "photo.png", *arguments, fails=True)
    assert (done.stdout, done.stderr) == ("", "small.npy is 20×10 pixels, but the image is 150×100.\n")
