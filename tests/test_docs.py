"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image

from segstudio.core import save_model, segment, starter_model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a screen, a cluster or a raster of gigapixels, and have tests of their own.
_ELSEWHERE = re.compile(r"^segstudio( open .*)?$|--scheduler|scene\.tif")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = (line.partition(" #")[0].strip() for block in blocks(page, "sh") for line in block.splitlines())
    return [line for line in lines if line.startswith("segstudio") and not _ELSEWHERE.search(line)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name in ("photos", "truths"):
        (tmp_path / name).mkdir()
    for name, pixels in (("a", skimage.data.astronaut()), ("b", skimage.data.coffee())):
        photo = Image.fromarray(pixels).resize((320, 240))
        truth = segment(np.asarray(photo), 200, min_size=200).astype(np.uint16)
        photo.save(f"photos/{name}.png")
        Image.fromarray(truth).save(f"truths/{name}.png")
    photo.save("photo.png")
    Image.fromarray(truth).save("truth.png")
    tifffile.imwrite("ours.labels.tif", truth)
    np.save("theirs.npy", truth // 2)
    tifffile.imwrite("nuclei.tif", skimage.data.coins().astype(np.uint16))
    save_model(starter_model("graph"), "model.json")
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, folder):
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 1


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_command_examples_run(page, folder):
    for command in commands(page):
        line = command.replace("segstudio", f'"{sys.executable}" -m segstudio', 1)
        done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
