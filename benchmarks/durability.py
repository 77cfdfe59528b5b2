"""Kill the window at random moments while it is being given verdicts, and count those that are lost."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import print_table
from benchmarks.window_setting import own_home, sample_photos


class Outcome(NamedTuple):
    acknowledged: int
    lost: int
    mid_write: int


def judge_until_killed(folder: Path, project: Path) -> None:
    """Print a line for each verdict as soon as the window has taken it."""
    from benchmarks.driver import Driver
    from segstudio.ui.shell.app import make_application

    make_application()
    driver = Driver()
    driver.open(folder, project=project)
    while True:
        driver.judge(1)
        print(repr(driver.state.verdicts.records[-1].time), flush=True)


def kill_trials(folder: Path, scratch: Path, trials: int) -> Outcome:
    from segstudio.core.project import Project

    rng, acknowledged, lost, mid_write = random.Random(0), 0, 0, 0
    for trial in range(trials):
        project = scratch / f"killed{trial // 5}.segstudio"  # Each survives five kills in a row.
        with subprocess.Popen(
            [sys.executable, "-m", "benchmarks.durability", folder, project],
            stdout=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).parents[1],
            env=os.environ
            | own_home(scratch)
            | {"QT_QPA_PLATFORM": "offscreen", "QT_LOGGING_RULES": "default=false"},
        ) as window:
            first = window.stdout.readline()
            time.sleep(rng.uniform(0, 0.4))
            window.kill()
            taken = {float(line) for line in (first, *window.stdout) if line.endswith("\n")}
        mid_write += project.with_name(f"{project.name}-journal").exists()
        with Project(project) as reopened:
            acknowledged += len(taken)
            lost += len(taken - {record.time for record in reopened.records})
    return Outcome(acknowledged, lost, mid_write)


def main() -> None:
    scratch = Path(tempfile.mkdtemp())
    outcome = kill_trials(sample_photos(scratch), scratch, trials=100)
    shutil.rmtree(scratch)
    print_table(["kills", "verdicts acknowledged", "lost", "kills during a write"], [[100, *outcome]])


if __name__ == "__main__":
    judge_until_killed(*map(Path, sys.argv[1:])) if sys.argv[1:] else main()
