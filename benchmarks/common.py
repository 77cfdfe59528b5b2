"""What the benchmarks share: the data folder, fair timing and tables."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image


def data_folder() -> Path:
    folder = Path(os.environ.get("SEGSTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        print("Skipped: this needs the public test data. Set SEGSTUDIO_DATA to its folder.")
        sys.exit(0)
    return folder.resolve()


def bsds_images(split: str) -> list[Path]:
    return sorted((data_folder() / "bsds500" / "images" / split).glob("*.jpg"))


def bsds_truth(image: Path) -> Path:
    return image.parents[2] / "groundTruth" / image.parent.name / f"{image.stem}.mat"


def large_photograph(height: int, width: int) -> np.ndarray:
    """A 6-megapixel photograph at its own resolution, cropped or mirrored to a size."""
    photo = np.array(Image.open(data_folder() / "photos" / "ashim_dsilva.jpg"))[-height:, -width:]
    return np.pad(photo, [(0, height - photo.shape[0]), (0, width - photo.shape[1]), (0, 0)], "symmetric")


def race(contenders: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Median seconds of each contender. They take turns, so that a busy moment slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            start = time.perf_counter()
            contender()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print as Markdown, the form that the docs quote."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
