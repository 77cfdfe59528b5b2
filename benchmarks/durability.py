"""Kill the window at random moments of judging, fixing and training; count what is lost, and left running.

python -m benchmarks.durability [KILLS]
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.common import print_table
from benchmarks.window_setting import own_home, sample_photos

_LONGEST_FAREWELL = 10
_IN_TRAINING, _IN_A_ROW = 25, 5
"""One kill in so many waits for new weights. The others meet the trainer while it loads."""


class Outcome(NamedTuple):
    acknowledged: int
    lost: int
    mid_write: int
    left_running: int


def work_until_killed(folder: Path, project: Path, until_trained: bool) -> None:
    """Print the time of each verdict, example and correction as soon as the window has taken it."""
    import numpy as np

    from benchmarks.driver import Driver, wait_until
    from segstudio.core.imaging.tiles import Rect
    from segstudio.core.model.examples import Example, ExampleKind
    from segstudio.ui.shell.app import make_application

    make_application()
    driver = Driver()
    driver.open(folder, project=project)
    state, place = driver.state, random.Random()

    def acknowledge(stored) -> None:
        print(repr(stored.time), flush=True)

    for turn in count():
        state.set_observer(repr(time.time()))  # So nothing takes the place of earlier work.
        driver.judge(1)
        acknowledge(state.project.given_records[-1])
        driver.wait_for_tile()
        driver.start_fixing()
        focus = driver.label.fixing.shown.focus
        x, y = focus.x + place.randrange(20, 80), focus.y + 20
        driver.stroke([(x, y), (x + 40, y), (x + 40, y + 40), (x, y + 40), (x, y + 1)])
        driver.press("Return")
        acknowledge(state.examples[-1])
        driver.press("Esc")
        labels = np.pad(np.ones((20, 20), int), 4)
        rect, kind = Rect(place.randrange(100), place.randrange(100), 28, 28), ExampleKind.CORRECTION
        correction = Example.of(state.images[0].ref, rect, labels, kind=kind, id=repr(time.time()))
        state.put_examples([correction], lambda correction=correction: acknowledge(correction))
        if turn == 0:
            if until_trained:
                before = state.settings.learning
                wait_until(lambda before=before: state.settings.learning != before, 600)
            print("ready", flush=True)


def kill_trials(folder: Path, scratch: Path, trials: int) -> Outcome:
    """Each project survives several kills in a row, and two are under way at a time."""

    def in_a_row(first: int) -> list[Outcome]:
        own = range(first, min(first + _IN_A_ROW, trials))
        return [_kill(folder, scratch / f"killed{first}.segstudio", trial) for trial in own]

    with ThreadPoolExecutor(2) as pool:
        outcomes = chain.from_iterable(pool.map(in_a_row, range(0, trials, _IN_A_ROW)))
        return Outcome(*map(sum, zip(*outcomes, strict=True)))


def _kill(folder: Path, project: Path, trial: int) -> Outcome:
    from segstudio.core.project import Project

    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.durability", folder, project, "yes" * (trial % _IN_TRAINING == 7)],
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[1],
        env=os.environ
        | own_home(project.parent)
        | {"QT_QPA_PLATFORM": "offscreen", "QT_LOGGING_RULES": "default=false"},
    ) as window:
        lines = []
        while (line := window.stdout.readline()) != "ready\n":
            assert line, "the window ended by itself"
            lines.append(line)
        time.sleep(random.Random(trial).uniform(0, 0.4))
        children = psutil.Process(window.pid).children(recursive=True)
        window.kill()
        taken = {float(line) for line in (*lines, *window.stdout) if line.endswith("\n")}
    assert children, "no trainer had started"
    left, mid_write = _outlasting(children), project.with_name(f"{project.name}-journal").exists()
    with Project(project) as reopened:
        whole = [each for each in reopened.examples if each.labels().size]
        lost = taken - {each.time for each in (*reopened.given_records, *whole)}
    return Outcome(len(taken), len(lost), mid_write, left)


def _outlasting(processes: list[psutil.Process]) -> int:
    def is_alive(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + _LONGEST_FAREWELL
    while (alive := sum(map(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return alive


def main(kills: int = 100) -> None:
    scratch = Path(tempfile.mkdtemp())
    outcome = kill_trials(sample_photos(scratch), scratch, kills)
    shutil.rmtree(scratch)
    titles = ["kills", "verdicts, examples and corrections", "lost", "kills during a write", "processes left"]
    print_table(titles, [[kills, *outcome]])


if __name__ == "__main__":
    if sys.argv[2:]:
        work_until_killed(Path(sys.argv[1]), Path(sys.argv[2]), bool(sys.argv[3]))
    else:
        main(*map(int, sys.argv[1:]))
