"""Projects and models of format 1, and verdicts from versions that this one does not know."""

import io
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from segstudio.core import Project, SegstudioError, SegstudioWarning, load_model, train_from_file
from segstudio.core.learning.table import VerdictTable
from segstudio.core.model.verdicts import matching
from segstudio.core.project.exchange import import_verdicts
from segstudio.core.project.locating import locate_images
from segstudio.core.project.migrations import FORMAT_VERSION
from segstudio.core.project.verdict_csv import read_verdicts, write_verdicts
from segstudio.core.segmenters.registry import make_segmenter

pytestmark = pytest.mark.filterwarnings("ignore:.*other settings")


@pytest.fixture
def old(tmp_path):
    fixtures = Path(__file__).parents[2] / "fixtures"
    return shutil.copytree(fixtures / "format-1", tmp_path / "old") / "project.segstudio"


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def table_of(records, path):
    write_verdicts(records, text := io.StringIO())
    path.write_text(text.getvalue())
    return path


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


def test_an_upgrade_keeps_the_old_file_and_gives_the_tables_of_a_new_one(old, tmp_path):
    content = old.read_bytes()
    with Project(old) as project:
        assert "kept as project.segstudio.format-1" in project.notes[0]
    with Project(old) as again:
        assert (again.notes, again.records, again.settings) == ([], project.records, project.settings)
    assert old.with_name("project.segstudio.format-1").read_bytes() == content
    assert sql(old, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    Project.create(new := tmp_path / "new.segstudio").close()
    columns = "SELECT m.name, c.* FROM sqlite_master m, pragma_table_info(m.name) c ORDER BY 1, 2"
    assert sql(old, columns) == sql(new, columns)


@pytest.mark.parametrize("protected", [True, False])
def test_an_old_project_can_be_read_without_a_trace(old, protected):
    old.chmod(0o444 if protected else 0o644)
    before = files(old.parent)
    with Project(old, read_only=not protected) as project, pytest.raises(SegstudioError, match="read-only"):
        project.save_settings(project.settings)
    assert (len(project.records), project.examples, project.notes) == (24, (), [])
    assert files(old.parent) == before


def test_a_damaged_old_project_is_not_upgraded(old):
    sql(old, "UPDATE verdicts SET verdict = 'maybe' WHERE id = 3")
    before = files(old.parent)
    with pytest.raises(SegstudioError, match="damaged"):
        Project(old)
    assert files(old.parent) == before


KILLED = """
import os, signal, sys
from segstudio.core.project import Project, database

migrate = database.migrate

def migrate_and_die(connection, folder):
    connection.execute("PRAGMA cache_size = 1")  # So that changed pages reach the file.
    migrate(connection, folder)
    connection.execute("INSERT INTO maps VALUES ('', zeroblob(1000000))")
    os.kill(os.getpid(), signal.SIGKILL)

database.migrate = migrate_and_die
Project(sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL.")
def test_a_killed_upgrade_is_taken_back_and_then_repeated(old):
    content = old.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED, old], check=False).returncode == -signal.SIGKILL
    assert old.read_bytes() != content
    with Project(old) as project:
        assert len(project.records) == 24
    assert old.with_name("project.segstudio.format-1").read_bytes() == content


def test_what_format_1_left_unsaid_keeps_its_meaning(old):
    sql(old, "UPDATE properties SET value = '{}' WHERE name = 'settings'")
    sql(old, "INSERT INTO properties VALUES ('region_filter', ?)", '{"min_area": 30}')
    sql(old, "UPDATE setups SET setup = ? WHERE id = 1", '{"segmenter": {"name": "merge", "min_size": 4}}')
    sql(old, "UPDATE images SET name = 'clip.mp4 #1' WHERE name = 'coffee.png'")
    with Project(old) as project:
        assert project.settings.setup.segmenter == make_segmenter("graph", version=1, min_size=50)
        assert project.settings.keep.min_area == 30
        assert "clip.mp4, frame 0" in {ref.name for ref in project.images}
        segmenters = {record.setup.segmenter for record in project.records}
        assert make_segmenter("merge", version=1, min_size=4) in segmenters


def test_a_model_of_format_1_keeps_the_first_merge(old):
    path = old.with_name("model.json")
    fields = json.loads(path.read_text())
    del fields["version"]
    path.write_text(json.dumps(fields | {"setup": {"segmenter": {"name": "merge", "min_size": 4}}}))
    model = load_model(path)
    assert (model.version, model.setup.segmenter.version) == (2, 1)


def test_a_table_that_format_1_imported_adds_only_what_that_lost(old, tmp_path):
    sql(old, "INSERT INTO images VALUES ('name:A', 0, 'A', NULL, NULL, 'A', 'A', 0, 0, 'uint8', 0, 0, 0, 0)")
    for row, col, uw in ((0, 0, 0.1), (0, 1, 0.2), (2, 1, 0.4)):
        sql(
            old,
            "INSERT INTO verdicts VALUES (NULL, 'over', ?, ?, 2, 'native', '', 'imported', 0, 'name:A', 0, "
            "?, ?, 160, 120, ?, ?)",
            *('{"k": 100}', json.dumps({"uw": uw}), 160 * col, 120 * row, row, col),
        )
    table = tmp_path / "table.csv"
    table.write_text(
        "image,k,uw,verdict,row,col\nA,100,.3,over,,\nA,100,.2,over,,\nA,100,.1,over,,\nA,100,.4,over,2,1"
    )
    with Project(old) as project:
        assert [record.uw for record in import_verdicts(project, table).change.added] == [0.3]
        assert not import_verdicts(project, table_of(project.records, table)).change


def test_a_file_that_now_gives_other_bands_gets_a_model_that_takes_them(old):
    path, colours = old.with_name("coins.tif"), np.zeros((3, 2**16), np.uint16)
    tifffile.imwrite(path, tifffile.imread(path), photometric="palette", colormap=colours)
    as_read_then = "UPDATE images SET band_count = 3, dtype = 'uint8', file_size = ? WHERE name = 'coins.tif'"
    sql(old, as_read_then, path.stat().st_size)
    assert train_from_file(old).band_counts == (1, 3)


def test_tiles_in_metres_keep_their_pixel_size_when_their_image_is_found_again(old):
    sql(old, "UPDATE images SET pixel_size = 10, file_time = 0")
    coffee = "digest = (SELECT digest FROM images WHERE name = 'coffee.png')"
    sql(old, f"UPDATE verdicts SET working_size = '20m' WHERE {coffee}")
    with Project(old) as project:
        locate_images(project)
    sizes = {image.ref.name: image.ref.pixel_size for image in project.images.values()}
    assert sizes == {"coffee.png": 10, "coins.tif": None}


@pytest.mark.parametrize(
    ("segmenter", "stand_in"),
    [
        ({"name": "magic", "version": 1, "spell": [1, {"a": None}]}, "merge"),
        ({"name": "graph", "version": 99, "min_size": 50}, "graph"),
        ({"name": "graph", "version": 1, "new_setting": 2}, "graph"),
    ],
)
def test_an_unknown_segmenter_is_kept_set_aside_and_named(old, tmp_path, segmenter, stand_in):
    text, named = json.dumps(segmenter), f"8 verdicts on {segmenter['name']} version {segmenter['version']}"
    sql(old, "UPDATE setups SET setup = json_set(setup, '$.segmenter', json(?)) WHERE id > 2", text)
    with pytest.warns(SegstudioWarning, match=named):
        train_from_file(old)
    sql(old, "UPDATE properties SET value = json_set(value, '$.setup.segmenter', json(?))", text)
    stored = "SELECT value ->> '$.setup.segmenter' FROM properties WHERE name = 'settings'"
    with Project(old) as project:
        assert project.settings.setup.segmenter.name == stand_in
        assert "stands in" in project.notes[1] and named in project.notes[2]
        assert all(each.setup.is_known for each in matching(project.records, project.settings.setup))
        project.save_settings(project.settings.changed(blind=True))
        assert json.loads(sql(old, stored)[0][0]) == segmenter
        project.save_settings(project.settings.changed(segmenter=make_segmenter("slic")))
        assert json.loads(sql(old, stored)[0][0])["name"] == "slic"
    with pytest.raises(SegstudioError, match=f"too few.*{named}"):
        train_from_file(old)

    for source in (old, table_of(project.records, tmp_path / "table.csv")):
        with Project.create(tmp_path / f"{source.stem}.segstudio") as other:
            assert named in str(import_verdicts(other, source))
        with Project(other.path) as other:
            assert other.records == project.records
            assert not import_verdicts(other, source).change


def test_features_of_another_version_are_stored_but_not_fitted(simulate, tmp_path):
    records = [replace(record, features_version=7) for record in simulate(3, images=0)]
    with Project.create(tmp_path / "p.segstudio") as project:
        project.merge(read_verdicts(table_of(records, tmp_path / "table.csv")))
    with Project(project.path) as project:
        assert list(project.records) == records
    terms = ["log_k", "uw", "log_contrast"]
    assert list(VerdictTable.of(simulate(3), terms).columns) == terms
    assert list(VerdictTable.of([*simulate(3), *records], terms).columns) == terms[:2]
