import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public test data, which is not part of the repository."""
    folder = Path(os.environ.get("SEGSTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public test data: set SEGSTUDIO_DATA to its folder")
    return folder.resolve()


@pytest.fixture
def run(tmp_path):
    """Run a segstudio command in tmp_path, and check that it succeeds or fails without a traceback."""

    def command(*arguments, fails=False):
        done = subprocess.run(
            [sys.executable, "-m", "segstudio", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode != 0) == fails, done.stderr
        return done

    return command
