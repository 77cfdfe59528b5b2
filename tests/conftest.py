import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("SEGSTUDIO_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if a test skips though the data is there")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and DATA.is_dir() and reporter.stats.get("skipped"):
        reporter.write_line("\nFailed: the test data is there, so no test may be skipped.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def data():
    """The folder of public test data, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("needs the public test data: set SEGSTUDIO_DATA to its folder")
    return DATA.resolve()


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
