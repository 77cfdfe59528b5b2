import csv
import io
import json
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from segstudio.core import Project
from segstudio.ui.services import system_libraries


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    rows = [(k, rng.uniform(0.1, 0.5)) for k in np.geomspace(1, 10_000, 60)]
    lines = [f"{k},{uw},{'over' if k < 50 else 'well' if k < 500 else 'under'}" for k, uw in rows]
    (tmp_path / "verdicts.csv").write_text("\n".join(["k,uw,verdict", *lines]))
    return tmp_path / "verdicts.csv"


@pytest.fixture
def project(tmp_path):
    Project.create(tmp_path / "study.segstudio").close()
    return tmp_path / "study.segstudio"


def test_a_table_goes_in_once_comes_out_and_trains_the_same_model(run, table, project, tmp_path):
    assert "Added 60 of 60" in run("verdicts", project, "--import", table).stdout
    assert "Added 0 of 60" in run("verdicts", project, "--import", table).stdout
    printed = run("verdicts", project).stdout
    assert len(list(csv.DictReader(io.StringIO(printed)))) == 60
    (tmp_path / "again.csv").write_text(printed)
    assert "60 verdicts" in run("train", project, "-o", "first.json").stdout
    run("train", "again.csv", "-o", "second.json")
    assert (tmp_path / "first.json").read_text() == (tmp_path / "second.json").read_text()


def test_the_paper_fit_can_be_chosen(run, table, tmp_path):
    run("train", table, "-o", "model.json", "--fit", "paper")
    assert json.loads((tmp_path / "model.json").read_text())["fits"]["native"]["kind"] == "paper"


def test_bad_input_gets_one_sentence_and_changes_nothing(run, table, project, tmp_path):
    (tmp_path / "few.csv").write_text("k,uw,verdict\n10,0.4,over\n100,0.2,well\n")
    (tmp_path / "bad.csv").write_text(table.read_text() + "\nten,0.4,over\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, cause in (
        (("train", "few.csv", "-o", "model.json"), "'under'"),
        (("train", table, "-o", table), "is an input"),
        (("verdicts", project, "--import", "bad.csv"), "line 62"),
        (("verdicts", "mistyped.segstudio"), "mistyped.segstudio"),
        (("open", "nowhere"), "nowhere"),
    ):
        (sentence,) = run(*arguments, fails=True).stderr.splitlines()
        assert cause in sentence
    assert {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} == {
        path: content for path, content in before.items() if not path.name.startswith(".")
    }


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "segstudio", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "scipy", "PySide6"}


@pytest.mark.skipif(sys.platform != "linux", reason="about Linux's libraries")
def test_a_missing_system_library_is_named_with_its_command(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setattr(system_libraries, "_loads", lambda name: "xcb-cursor" not in name)
    monkeypatch.setattr("shutil.which", lambda name: name == "apt-get")
    assert system_libraries.why_no_window().endswith("sudo apt-get install -y libxcb-cursor0")


@pytest.mark.skipif(sys.platform != "linux", reason="about X11")
def test_with_no_display_the_window_says_so(run, monkeypatch):
    for name in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert len(run(fails=True).stderr.splitlines()) == 1


def test_the_version_is_printed(run):
    assert run("--version").stdout == f"segstudio {version('segstudio')}\n"
