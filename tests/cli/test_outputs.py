"""What the commands do when an output is in the way, or cannot be written."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from skimage import data as samples

from segstudio.core import Project, SegstudioError, save_model, starter_model
from segstudio.core.io.write.region_table import RegionFilter

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and limits on a process")


@pytest.fixture(autouse=True)
def files(tmp_path):
    Pillow.fromarray(samples.coffee()[::4, ::4]).save(tmp_path / "a.png")
    Project.create(tmp_path / "p.segstudio").close()
    rows = [(k, 0.1 + index % 5 / 10) for index, k in enumerate(np.geomspace(1, 10_000, 30))]
    lines = [f"{k},{uw},{'over' if k < 50 else 'well' if k < 500 else 'under'}" for k, uw in rows]
    (tmp_path / "v.csv").write_text("\n".join(["k,uw,verdict", *lines]))


def in_shell(folder, line, before=""):
    command = ["bash", "-c", f'{before} "$0" -m segstudio {line}', sys.executable]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("command", "name"), [("train v.csv", "m.json"), ("compare a.png", "r.csv")])
def test_a_named_output_replaces_only_its_own_kind(run, tmp_path, command, name):
    line, output = [*command.split(), "-o", name], tmp_path / name
    output.write_text("my notes")
    assert "is not a segstudio" in run(*line, fails=True).stderr
    assert output.read_text() == "my notes"
    run(*line, "--overwrite")
    assert output.read_text() != "my notes"
    run(*line)


def test_a_project_or_a_device_is_never_replaced(run, tmp_path):
    before = (tmp_path / "p.segstudio").read_bytes()
    assert "is a project" in run("train", "v.csv", "-o", "p.segstudio", "--overwrite", fails=True).stderr
    assert (tmp_path / "p.segstudio").read_bytes() == before
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        with pytest.raises(SegstudioError, match="device"):
            save_model(starter_model(), tmp_path / "pipe")


@linux
@pytest.mark.parametrize(
    "line", ["verdicts p.segstudio >/dev/full", "verdicts p.segstudio >&-", "--help >/dev/full"]
)
def test_output_that_cannot_be_written_gets_one_sentence(tmp_path, line):
    done = in_shell(tmp_path, line)
    (sentence,) = done.stderr.splitlines()
    assert done.returncode == 1 and "cannot be written" in sentence


@linux
def test_a_full_disk_fails_the_command_and_keeps_the_earlier_outputs(run, tmp_path):
    run("segment", "a.png", "-o", "out", "--k", 5, "--format", "tif,npy")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    done = in_shell(tmp_path, "segment a.png -o out --k 300", "ulimit -f 30;")
    assert done.returncode == 1 and "cannot be written" in done.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_name_outside_the_streams_encoding_is_escaped(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    tifffile.imwrite(tmp_path / "細.tif", np.ones((100, 150), np.uint8))
    assert "\\u7d30.tif" in run("score", "a.png", "細.tif").stdout


def test_a_model_s_limits_can_be_dropped_and_a_corrected_output_overwritten(run, tmp_path):
    save_model(starter_model("graph").keeping(RegionFilter(min_intensity=300)), tmp_path / "m.json")
    line, labels = ["segment", "a.png", "-o", "out", "--model", "m.json"], tmp_path / "out/a.labels.tif"
    assert "0 objects" in run(*line).stderr
    labels.write_text("corrected")
    run(*line, "--no-limits", "--overwrite")
    assert tifffile.imread(labels).all()


def test_settings_that_cannot_apply_and_files_left_out_are_told(run, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/scan.czi").write_bytes(b"ZISRAWFILE")
    options = {"imagej": True, "resolution": (1, 1), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "in/b.tif", samples.coins(), **options)
    told = run("segment", "in", "-o", "out", "--k", 50, "--working-size", "0.5um", fails=True).stderr
    assert "finer than" in told and "scan.czi" in told
