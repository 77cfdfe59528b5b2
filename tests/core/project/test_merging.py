"""Importing and merging lose no verdict, in any order."""

import io
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import count, permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from segstudio.core import Project, SegstudioError, train_from_file
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.model.setups import Setup, project_segmenter
from segstudio.core.model.verdicts import ImageRef, Origin, Tile, Verdict, VerdictRecord, matching
from segstudio.core.project import Change, ProjectSettings
from segstudio.core.project.exchange import import_verdicts
from segstudio.core.project.verdict_csv import write_verdicts

TILE = Tile(ImageRef("ab" * 32, name="a.png"), NATIVE, Rect(0, 0, 160, 120))
NAMED = Tile(ImageRef("name:A.png", name="A.png"), NATIVE, Rect(0, 0, 1, 1))
UNPLACED = replace(NAMED, rect=Rect(7, 0, 0, 0))


def verdict(word="over", time=0.0, tile=TILE, uw=0.25, origin=Origin.GUIDED):
    return VerdictRecord(Verdict(word), {"k": 100.0}, {"uw": uw}, Setup(), NATIVE, tile, "ann", origin, time)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """new(records, ...) is a closed project into which each of the lists was merged."""
    folder, numbers = tmp_path_factory.mktemp("projects"), count()

    def merged(*collections):
        with Project.create(folder / f"{next(numbers)}.segstudio") as project:
            for records in collections:
                project.merge(records)
        return project

    return merged


@pytest.fixture
def project(new):
    with Project(new().path) as project:
        yield project


@pytest.fixture
def take(project, tmp_path):
    def import_text(text):
        (tmp_path / "table.csv").write_text(text)
        return import_verdicts(project, tmp_path / "table.csv")

    return import_text


def content(project):
    return Counter(map(repr, project.records))


collections = st.lists(
    st.builds(
        verdict,
        st.sampled_from(["over", "well"]),
        st.sampled_from([0.0, 100.0, 100.25]),
        st.sampled_from([TILE, NAMED, UNPLACED, None]),
        st.sampled_from([0.25, 0.2500000001, 0.5]),
        st.sampled_from([Origin.GUIDED, Origin.IMPORTED]),
    ),
    min_size=4,
    max_size=12,
)


@given(collections, collections, collections)
def test_merging_is_commutative_associative_and_idempotent(new, a, b, c):
    whole = new(a, b, c)
    assert content(new(c[::-1], a, b)) == content(whole)
    assert content(new(a, new(b, c).records)) == content(whole)
    with Project(whole.path) as again:
        assert content(again) == content(whole)
        assert [again.merge(each) for each in (a, b, c, whole.records)] == [Change()] * 4


@given(collections, collections)
def test_a_merge_is_undone_exactly(new, a, b):
    with Project(new(a).path) as project:
        before = content(project)
        project.apply(project.merge(b).inverse())
        assert content(project) == before


def test_the_last_word_stays_though_it_repeats_the_first(new):
    said = [verdict("over", 10), verdict("well", 20), verdict("over", 30)]
    for order in permutations(said):
        assert new(*([each] for each in order)).records == new(order).records == (said[2],)


def test_a_tie_keeps_both_until_the_step_is_judged_again(project, new):
    project.merge([verdict("over", 10)])
    assert import_verdicts(project, new([verdict("well", 10)]).path).disputed == 1
    assert {record.verdict for record in project.records} == {"over", "well"}
    change = project.record([verdict("under", 20)])
    assert project.records == (verdict("under", 20),)
    project.apply(change.inverse())
    assert {record.verdict for record in project.records} == {"over", "well"}


def test_the_account_names_what_was_not_simply_added(project, new):
    def at(x, *said):
        return verdict(*said, tile=replace(TILE, rect=Rect(x, 0, 160, 120)))

    project.merge([at(x, "over", 20) for x in range(3)])
    theirs = new([at(0, "well", 30), at(1, "well", 10), at(2, "over", 30), at(3, "well", 10)])
    result = import_verdicts(project, theirs.path)
    assert (result.added, result.replacing, result.outdated) == (1, 1, 1)
    assert str(result).startswith("Added 1 of 4 verdicts; 1 replaced") and "1 there already" in str(result)


@pytest.mark.parametrize(
    ("titles", "place"), [("", ""), ("image,", "X.jpg,"), ("image,row,col,", "X.jpg,0,1,")]
)
def test_tables_about_other_tiles_add_up(project, take, titles, place):
    for row in ("100,0.3,over", "100,0.12,under", "100,0.2,over"):
        assert take(f"{titles}k,uw,verdict\n{place}{row}").added == 1
    assert sorted(record.uw for record in project.records) == [0.12, 0.2, 0.3]


@pytest.mark.parametrize(("title", "image"), [("", ""), ("image,", "X.jpg,")])
def test_equal_rows_all_count_once_however_the_table_comes_back(project, take, title, image):
    rows = [image + row for row in ("9000,0,under", "9000,0,under", "9000,0,well", "9000,0.5,over")]
    header = f"{title}k,uw,verdict"
    assert take("\n".join([header, *rows])).added == 4
    write_verdicts(project.records, exported := io.StringIO())
    for text in ("\n".join([header, *rows]), "\n".join([header, *rows[:0:-1]]), exported.getvalue()):
        assert take(text).change == Change()
    assert take("\n".join([header, *rows, rows[0]])).added == 1


def test_the_verdicts_of_a_removed_image_travel_with_it(project, new):
    with Project(new([verdict()]).path) as theirs:
        theirs.remove_images([TILE.image])
    assert import_verdicts(project, theirs.path).on_removed_images == 1
    assert (project.records, project.images, project.stored_records) == ((), {}, [verdict()])


def test_a_table_without_settings_is_about_graph(project, take, tmp_path):
    assert project.settings.setup.segmenter.name == "merge"
    rows = [
        f"{k},{uw},{word}" for k, word in ((5, "over"), (99, "well"), (999, "under")) for uw in (0.1, 0.2)
    ]
    assert take("\n".join(["k,uw,verdict", *rows])).switched_to == "graph"
    for source in (project.path, tmp_path / "table.csv"):
        assert train_from_file(source).setup.segmenter == project_segmenter("graph")

    project.save_settings(ProjectSettings())
    assert take("k,uw,verdict\n7,0.5,over").other_settings == 1
    assert take("k,uw,verdict,segmenter\n7,0.5,over,Merge").other_settings == 0
    assert len(matching(project.records, ProjectSettings().setup)) == 1


def test_a_locked_project_is_called_in_use_and_stays_whole(new, monkeypatch):
    monkeypatch.setattr("segstudio.core.project.database._PATIENCE", 0.01)
    path = new([verdict()]).path
    with Project(path) as project, closing(sqlite3.connect(path)) as other:
        for lock in ("BEGIN; SELECT * FROM verdicts", "BEGIN EXCLUSIVE"):
            other.executescript(lock)
            with pytest.raises(SegstudioError, match=r"not saved .* in use"):
                project.record([verdict("well", 5)])
        with pytest.raises(SegstudioError, match=r"cannot be read: it is in use"):
            Project(path, read_only=True)
        other.rollback()
        assert project.records == (verdict(),)
        project.record([verdict("under", 6)])
    with Project(path) as again:
        assert again.records == (verdict("under", 6),)


def test_a_project_opens_where_its_uri_would_name_a_host(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://server{path.as_posix()}")
    with Project.create(tmp_path / "50% #1.segstudio") as project:
        project.record([verdict()])
    with Project(project.path, read_only=True) as again:
        assert again.records == (verdict(),)
