"""Fixing tiles in the real window: python -m benchmarks.fixing [SET...] [--tiles N] [--part train]

The observer of `fixer.py` fixes the tiles that the window offers, with the pointer. It looks at each for four
seconds, and takes one for a gesture. The exported model is scored on the set's val images.
"""

import argparse
import shutil
import time
from collections import Counter, defaultdict
from unittest.mock import patch

import numpy as np

from benchmarks.common import data_folder, print_table
from benchmarks.fixer import Fixer
from benchmarks.window_setting import virtual_screen

SETS = "nuclei", "particles", "fields", "neurites"
_LOOKING, _GESTURE = 4000, 1000


def fix_tiles(driver, truths, count, random) -> tuple[Counter, dict[str, list[float]]]:
    """Counts of objects and of each key's gestures, and milliseconds by what was waited for."""
    from PySide6.QtWidgets import QApplication

    from benchmarks.driver import pause, wait_until

    learner, counts, waits, pending = driver.context.session.learner, Counter(), defaultdict(list), []

    def note_result() -> None:
        if pending and learner.coming.setup.network != pending[1]:
            waits["result"].append(1000 * (time.perf_counter() - pending[0]))
            pending.clear()

    def timed(name, act, is_done=lambda: True) -> None:
        start, is_training = time.perf_counter(), learner.is_training
        act()
        wait_until(is_done)
        QApplication.sendPostedEvents()  # Paints, and flushes to the screen.
        if is_training or name == "tile":
            waits[name].append(1000 * (time.perf_counter() - start))

    learner.changed.connect(note_result)
    driver.start_fixing()
    view = driver.label.fixing
    for _ in range(count):
        pause(_LOOKING)
        driver.context.session.fixing.set_touched(True)  # The hand is on its way.
        shown = view.shown
        fixer, before = (
            Fixer(view.editor, truths[shown.image.path.stem][shown.area.slices], random),
            counts.total(),
        )
        for key, stroke in fixer.gestures():
            counts[key] += 1
            if stroke is None:
                timed("gesture", lambda key=key: driver.press(key))
            else:
                driver.press(key)
                driver.stroke(stroke, release=False)
                pause(_GESTURE)
                timed("gesture", driver.release)
        print(
            f"{shown.image.ref.name}: {len(fixer.objects)} objects, {counts.total() - before} gestures",
            flush=True,
        )
        counts["objects"] += len(fixer.objects)
        if pending:  # Its result never came: it counts as at least so late.
            waits["result"].append(1000 * (time.perf_counter() - pending[0]))
        pending[:] = time.perf_counter(), learner.coming.setup.network
        timed("tile", lambda: driver.press("Return"), lambda shown=shown: view.shown not in (None, shown))
    return counts, waits


def run(name, count, part, scratch) -> tuple[float, Counter, dict[str, list[float]]]:
    from benchmarks.driver import Driver, wait_until
    from benchmarks.learned import split
    from segstudio.core import adaptive_segment, load_model
    from segstudio.core.metrics.objects import count_objects, pool_counts
    from segstudio.ui.services.files import FileChooser

    driver, path = Driver(), scratch / f"{name}.json"
    driver.open(shutil.copytree(data_folder() / "objects" / name / "train" / "images", scratch / name))
    driver.wait_for_tile()
    truths = {stem: truth for stem, (_, truth) in split(name, "train").items()}
    counts, waits = fix_tiles(driver, truths, count, np.random.default_rng(0))
    wait_until(lambda: not driver.context.session.learner.is_training, 600)
    with patch.object(FileChooser, "save", return_value=path):
        driver.press("Ctrl+E")
        wait_until(path.exists)
    driver.close()
    model, pairs = load_model(path), split(name, part).values()
    found = pool_counts(
        count_objects(adaptive_segment(pixels, model).labels, truth) for pixels, truth in pairs
    )
    return found.f1, counts, waits


def row(title, f1, counts, waits) -> list[str]:
    gestures = ", ".join(f"{count} {key}" for key, count in counts.most_common() if key != "objects")
    late = (
        f"{np.percentile(waits[each], 95):,.0f}" if waits[each] else "–"
        for each in ("gesture", "tile", "result")
    )
    return [
        title,
        f"{f1:.3f}",
        counts["objects"],
        f"{counts.total() - counts['objects']} ({gestures})",
        *late,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--tiles", type=int, default=8)
    parser.add_argument("--part", choices=("train", "val"), default="val", help="the images to score")
    options = parser.parse_args()
    with virtual_screen() as scratch:
        from segstudio.ui.shell.app import make_application

        make_application()
        results = {name: run(name, options.tiles, options.part, scratch) for name in options.sets}
    f1s, counts, waits = zip(*results.values(), strict=True)
    pooled = {name: [wait for each in waits for wait in each[name]] for name in ("gesture", "tile", "result")}
    print_table(
        [
            "",
            f"{options.part} F1",
            "objects",
            "gestures (by key)",
            "gesture, ms",
            "next tile, ms",
            "new result, ms",
        ],
        [
            *(row(name, *each) for name, each in results.items()),
            row("all", np.mean(f1s), sum(counts, Counter()), pooled),
        ],
    )
    print("Times are 95th percentiles, those of gestures while training runs.")


if __name__ == "__main__":
    main()
