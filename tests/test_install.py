"""The wheel, the launcher, the checks, and Qt's system libraries."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path

import PySide6
import pytest
import skimage.data
from PIL import Image

from benchmarks.window_setting import own_home
from segstudio.ui.services import system_libraries

ROOT = Path(__file__).parents[1]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="about Linux's system libraries")

# Stands in for pip in the launcher's environment. Its "install" leaves a module that prints its arguments.
FAKE_PIP = """
import os, pathlib, sys, sysconfig
if sys.argv[1] == "install":
    print("pip was asked for", sys.argv[-1])
    if "PIP_BREAKS" in os.environ:
        sys.exit(1)
    for name in ("segstudio", "pytest"):
        code = f"import sys; print({name!r}, *sys.argv[1:]); sys.exit('fail' in sys.argv)"
        pathlib.Path(sysconfig.get_path("purelib"), name + ".py").write_text(code)
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    for name in ("segstudio", "resources"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "run.py"):
        shutil.copy(ROOT / name, folder)
    return folder


def test_the_wheel_holds_every_module_and_resource(checkout):
    sources = [path for name in ("segstudio", "resources") for path in (checkout / name).rglob("*")]
    names = (path.relative_to(checkout).as_posix() for path in sources if path.is_file())
    expected = {re.sub("^resources", "segstudio/resources", name) for name in names}
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=checkout, check=True, capture_output=True)
    with zipfile.ZipFile(next(checkout.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_launcher_installs_only_when_it_must_and_retries_a_failed_install(checkout, tmp_path):
    (tmp_path / "fakes").mkdir()
    (tmp_path / "fakes" / "pip.py").write_text(FAKE_PIP)

    def launch(*arguments, **variables):
        # With this PATH, no real package manager can be run.
        environment = os.environ | dict.fromkeys(("PATH", "PYTHONPATH"), str(tmp_path / "fakes")) | variables
        command = [sys.executable, checkout / "run.py", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout.strip(), re.findall(r"asked for (\S+)", done.stderr)

    assert launch("score", PIP_BREAKS="1") == (1, "", [".[video]"])
    assert launch("score", "a b.png") == (0, "segstudio score a b.png", [".[video]"])
    assert launch("fail") == (1, "segstudio fail", [])
    assert launch("test", "-x") == (0, "pytest -n logical -x", [".[dev]"])
    assert launch() == (0, "segstudio", [])
    with (checkout / "pyproject.toml").open("a") as file:
        file.write("# Edited.\n")
    assert launch() == (0, "segstudio", [".[video]"])
    checkout = checkout.rename(tmp_path / "moved")
    assert launch() == (0, "segstudio", [".[video]"])
    shutil.rmtree(checkout / ".venv" / ("Scripts" if sys.platform == "win32" else "bin"))
    assert launch() == (0, "segstudio", [".[video]"])


@pytest.mark.parametrize(("has_data", "status"), [(True, 1), (False, 0)])
def test_a_skip_fails_the_checks_only_while_the_data_is_there(tmp_path, has_data, status):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_one.py").write_text("import pytest\ndef test_one(): pytest.skip()")
    environment = os.environ | {"SEGSTUDIO_DATA": str(tmp_path if has_data else tmp_path / "nowhere")}
    command = [sys.executable, "-m", "pytest", "-n", "1", "--no-skips"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "1 skipped" in done.stdout
    assert done.returncode == status


@linux_only
@pytest.mark.parametrize(("user", "tools"), [(0, []), (1000, ["sudo"]), (1000, [])])
def test_the_launcher_installs_missing_libraries_or_names_the_command(monkeypatch, tmp_path, user, tools):
    specification = importlib.util.spec_from_file_location("launcher", ROOT / "run.py")
    launcher = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(launcher)
    (tmp_path / "bin").mkdir()
    scripts = {"apt-get": f'echo "$@" >> "{tmp_path}/asked"', "sudo": 'test "$1" = -n && shift && exec "$@"'}
    for name in ("apt-get", *tools):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{scripts[name]}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    for name in ("env", "sh"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(os, "geteuid", lambda: user)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: False)
    monkeypatch.setattr(system_libraries, "missing_libraries", lambda: ["libxcb-cursor.so.0"])
    if user and not tools:
        with pytest.raises(SystemExit, match=r"run: sudo apt-get install -y libxcb-cursor0$"):
            launcher.install_qt_libraries()
    else:
        launcher.install_qt_libraries()
        assert (tmp_path / "asked").read_text() == "update\ninstall -y libxcb-cursor0\n"


@linux_only
def test_the_listed_libraries_are_all_that_qt_needs_on_x11():
    def linked(path):
        lines = subprocess.run(["ldd", path], capture_output=True, text=True, check=True).stdout
        return dict(re.findall(r"(\S+) => (\S+)", lines))

    qt = Path(PySide6.__file__).parent / "Qt"
    needed = linked(qt / "plugins/platforms/libqxcb.so") | linked(qt / "lib/libQt6OpenGLWidgets.so.6")
    listed = system_libraries._ALWAYS | system_libraries._FOR_X11
    if "not" in (needed.get(name) for name in listed):
        pytest.skip("needs Qt's X11 libraries")
    brought = {each for name in needed.keys() & listed for each in linked(needed[name])}
    others = {name for name in needed.keys() - listed.keys() - brought if not (qt / "lib" / name).exists()}
    # These come with the C and C++ runtimes, and with GLib.
    assert {name.split(".")[0] for name in others} <= {
        *("libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++", "libgthread-2")
    }


@linux_only
def test_a_machine_without_fonts_is_told_so(run, monkeypatch, tmp_path):
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><cachedir>{tmp_path}</cachedir></fontconfig>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    assert "a font" in run(fails=True).stderr


@pytest.mark.skipif(not all(map(shutil.which, ("Xvfb", "xdotool"))), reason="needs Xvfb and xdotool")
def test_the_window_opens_on_a_real_display_and_takes_a_key(run, tmp_path):
    """Offscreen, Qt loads none of its X11 libraries."""
    Image.fromarray(skimage.data.chelsea()).save(tmp_path / "cat.png")
    project = tmp_path / "cat.segstudio"
    with ExitStack() as running:

        def start(*command, **options):
            process = running.enter_context(subprocess.Popen(command, **options))
            running.callback(process.terminate)
            return process

        server = start("Xvfb", "-displayfd", "1", "-noreset", stdout=subprocess.PIPE, text=True)
        screen = {"DISPLAY": f":{server.stdout.readline().strip()}", "QT_QPA_PLATFORM": "xcb"}
        environment = os.environ | own_home(tmp_path) | screen
        arguments = "open", tmp_path / "cat.png", "--project", project
        window = start(sys.executable, "-m", "segstudio", *arguments, env=environment)
        focus = ["xdotool", "search", "--onlyvisible", "--name", "cat.*segstudio", "windowfocus"]
        press = [*focus, "key", "--window", "0", "2"]
        deadline = time.monotonic() + 300
        while not (project.exists() and ",well," in run("verdicts", project).stdout):
            assert window.poll() is None and time.monotonic() < deadline
            subprocess.run(press, env=environment, capture_output=True)
            time.sleep(0.5)
