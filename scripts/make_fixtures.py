"""Write tests/fixtures for today's formats: `python -m scripts.make_fixtures`. Released ones never change."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from segstudio.core import Project, adaptive_segment, read_image, save_model, train_from_file
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.examples import Example, ExampleKind
from segstudio.core.model.verdicts import Origin, Verdict
from segstudio.core.project import Change
from segstudio.core.project.adding import add_images
from segstudio.core.project.migrations import FORMAT_VERSION
from segstudio.core.session.image_cache import ImageCache
from segstudio.core.session.ladders import LadderRequest

FOLDER = Path(__file__).parents[1] / "tests" / "fixtures" / f"format-{FORMAT_VERSION}"


def rings(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Twelve cells with a dark middle, which an untaught segmenter takes apart, and their truth."""
    y, x = np.mgrid[:120, :160]
    radii = np.hypot(y % 40 - 19 - seed, x % 40 - 19)
    pixels = 60 + 90 * (radii < 14) - 60 * (radii < 9) + np.random.default_rng(seed).normal(0, 6, y.shape)
    return pixels.astype(np.uint8), (y // 40 * 4 + x // 40 + 1) * (radii < 14)


def judge(project: Project, observer: str) -> None:
    """Three verdicts on the first tile, by a rule on k."""
    image, settings = next(iter(project.images.values())), project.settings
    tile = image.tile(NATIVE, settings.setup.tile_size, 0)
    ladder = ImageCache().ladder(LadderRequest(image, tile, settings.setup, settings.contrast))
    steps = {Verdict.OVER: 1, Verdict.WELL: len(LADDER) // 2, Verdict.UNDER: len(LADDER) - 1}
    project.record(ladder.record(step, verdict, observer, Origin.BROWSED) for verdict, step in steps.items())


def make(folder: Path) -> None:
    path = folder / "project.segstudio"
    for seed in range(2):
        Image.fromarray(rings(seed)[0]).save(folder / f"rings-{seed}.png")
    with Project.create(path) as project:
        add_images(project, [folder])
        first, second = sorted(project.images, key=lambda ref: ref.name)
        corner = Rect(0, 0, 40, 40)
        examples = (
            Example.of(first, Rect(0, 0, 160, 120), rings(0)[1], "rule a", ExampleKind.TRUTH),
            Example.of(
                second,
                Rect(0, 0, 160, 120),
                np.ma.masked_equal(rings(1)[1], 1),
                "rule a",
                figures={"f1": 0.5},
            ),
            Example.of(second, corner, rings(1)[1][corner.slices], "rule b", ExampleKind.CORRECTION),
        )
        project.apply(Change(added_examples=examples))
        project.save_settings(project.settings.changed(keep=RegionFilter(min_area=20)))
        judge(project, "rule a")
    train_from_file(path)
    with Project(path) as project:
        judge(project, "rule b")
    save_model(model := train_from_file(path), folder / "model.json")
    labels = adaptive_segment(read_image(folder / "rings-0.png"), model).labels
    Image.fromarray(labels.astype(np.uint8)).save(folder / "rings-0.labels.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:  # A project notes the full path of its images.
        make(Path(scratch))
        shutil.copytree(scratch, FOLDER, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
