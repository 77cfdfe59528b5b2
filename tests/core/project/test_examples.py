"""Examples and networks in a project."""

import pickle
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from PIL import Image

from segstudio.core import Project, SegstudioError
from segstudio.core.imaging.tiles import Rect
from segstudio.core.model.examples import Example, ExampleKind
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef
from segstudio.core.project import Change
from segstudio.core.project.adding import add_images
from segstudio.core.project.exchange import import_verdicts
from segstudio.core.project.locating import locate_images

MAP = np.array([[-1, 0, 1], [2, 2, 2**31 - 1]])
RECT = Rect(4, 5, 3, 2)
ELSEWHERE = ImageRef("ab" * 32, 3, "b.tif")


@pytest.fixture
def project(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.png")
    with Project.create(tmp_path / "p.segstudio") as project:
        add_images(project, [tmp_path / "a.png"])
        yield project


def example(project, labels=MAP, rect=RECT, **fields):
    return Example.of(next(iter(project.images)), rect, labels, **fields)


def add(project, *examples):
    return project.apply(Change(added_examples=examples))


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_an_example_is_stored_whole_and_can_be_read_anywhere(project):
    given = example(project, observer="ann", kind=ExampleKind.CORRECTION, figures={"f1": np.float32(0.5)})
    add(project, given)
    with Project(project.path, read_only=True) as again:
        assert again.examples == (given,)
    labels = pickle.loads(pickle.dumps(again.examples[0])).labels()
    assert labels.dtype == np.int32 and np.array_equal(labels, MAP)


def test_masked_pixels_are_unknown(project):
    labels = np.ma.masked_equal(np.array([[255, 0, 1], [2, 2, 255]], np.uint8), 255)
    assert example(project, labels).labels().tolist() == [[-1, 0, 1], [2, 2, -1]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"labels": MAP.T}, "is 2×3, but its rectangle is 3×2"),
        ({"labels": MAP - 1}, "whole numbers"),
        ({"labels": MAP + 1}, "whole numbers"),
        ({"labels": MAP / 2}, "whole numbers"),
        ({"rect": Rect(-1, 0, 3, 2)}, "cannot be"),
        ({"rect": Rect(78, 0, 3, 2)}, "outside a.png"),
        ({"figures": {"f1": np.nan}}, "finite"),
    ],
)
def test_a_bad_example_is_refused_and_takes_no_other_with_it(project, fields, cause):
    add(project, first := example(project))
    with pytest.raises(SegstudioError, match=cause):
        add(project, example(project, MAP * 0), example(project, observer="bo", **fields))
    with Project(project.path, read_only=True) as again:
        assert again.examples == project.examples == (first,)


def test_revising_and_deleting_are_undone_and_redone(project):
    first, other = example(project, time=1), example(project, time=2, observer="bo")
    grown = example(project, np.ones((3, 3), int), Rect(4, 5, 3, 3), time=3, id=first.id)
    changes = [add(project, first, other), add(project, grown)]
    changes.append(project.apply(Change(removed_examples=(other,))))
    assert project.examples == (grown,)
    redos = [project.apply(change.inverse()) for change in changes[:0:-1]]
    assert project.examples == (first, other) and np.array_equal(project.examples[0].labels(), MAP)
    for change in reversed(redos):
        project.apply(change.inverse())
    project.close()
    with Project(project.path) as again:
        assert again.examples == (grown,)
    assert sql(project.path, "SELECT digest FROM maps") == [(grown.digest,)]


def test_examples_leave_and_return_with_their_image(project, tmp_path):
    add(project, given := example(project))
    (tmp_path / "a.png").rename(tmp_path / "renamed.png")
    locate_images(project)
    image = project.images[project.examples[0].image]
    assert image.path.name == "renamed.png"
    project.remove_images([image.ref])
    assert (project.examples, project.stored_examples) == ((), [given])
    project.put_images([image])
    assert project.examples == (given,)


def test_merging_in_any_order_keeps_the_latest_revision(tmp_path):
    def at(time, value, observer="ann"):
        return Example.of(ELSEWHERE, RECT, np.full((2, 3), value), observer, time=time)

    offers, results = [[at(1, 1), at(1, 1, "bo")], [at(2, 2)], [at(2, 3)]], set()
    for number, order in enumerate(permutations(offers)):
        with Project.create(tmp_path / f"{number}.segstudio") as project:
            for offer in order:
                project.merge([], offer)
            assert not any(project.merge([], offer) for offer in offers)
            results.add(project.examples)
    (result,) = results
    assert [(each.observer, each.time) for each in result] == [("bo", 1), ("ann", 2)]


def test_an_import_brings_examples_their_images_and_named_networks(project, tmp_path, simulate):
    add(project, given := example(project))
    named, spare = "a" * 64, "b" * 64
    sql(project.path, f"INSERT INTO networks VALUES ('{named}', x'01'), ('{spare}', x'02')")
    setup = Setup.from_stored(f'{{"segmenter": {{"name": "other", "version": 1, "network": "{named}"}}}}')
    project.record(simulate(1, setup=setup, images=0))
    project.save_settings(project.settings)
    assert sql(project.path, "SELECT digest FROM networks") == [(named,)]
    project.close()
    with Project.create(tmp_path / "mine.segstudio") as mine:
        result = import_verdicts(mine, project.path)
        project.path.unlink()
        assert "1 of 1 example" in str(result) and mine.images[given.image].path.name == "a.png"
        assert sql(mine.path, "SELECT * FROM networks") == [(named, b"\x01")]
        undone = mine.apply(result.change.inverse())
        assert mine.examples == ()
        mine.apply(undone.inverse())
        assert mine.examples == (given,) and np.array_equal(mine.examples[0].labels(), MAP)


def test_a_damaged_map_is_found_when_it_is_read_and_not_on_opening(project):
    add(project, example(project))
    sql(project.path, "UPDATE maps SET content = x'00'")
    with Project(project.path, read_only=True) as again, pytest.raises(SegstudioError, match="map of an ex"):
        again.examples[0].labels()


@pytest.mark.parametrize("values", [[0] * 5, [0] * 7, [0] * 10**6, [-2] * 6], ids=len)
def test_a_map_that_does_not_fit_its_example_is_damaged(project, values):
    packed = zlib.compress(np.array(values, "<i4").tobytes())
    with pytest.raises(SegstudioError, match=r"a\.png is damaged"):
        replace(example(project), packed=lambda: packed).labels()
