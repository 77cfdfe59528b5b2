"""Install segstudio in .venv beside this file, if that is still to do, and start it.

    python3 run.py                 opens the window
    python3 run.py COMMAND ...     runs a segstudio command
    python3 run.py test ...        runs pytest on all cores

It needs only the standard library, and an old Python must get as far as the version check.
"""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))
OLDEST_PYTHON = (3, 11)


def main(arguments: list[str]) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"segstudio needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    testing = arguments[:1] == ["test"]
    if arguments[:1] in ([], ["open"], ["test"]):
        install_qt_libraries()
    install_project("dev" if testing else "video")
    if testing:
        os.chdir(ROOT)
    words = ["pytest", "-n", "logical", *arguments[1:]] if testing else ["segstudio", *arguments]
    command = [PYTHON, "-P", "-m", *words]
    if sys.platform == "win32":  # There, exec would not wait for the command.
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


def install_project(extra: str) -> None:
    """The stamp is written last, so that an interrupted install is tried again."""
    stamp = ENVIRONMENT / f"segstudio-{extra}.stamp"
    wanted = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if Path(PYTHON).exists() and stamp.is_file() and stamp.read_text() == wanted:
        return
    tell(f"Installing segstudio and its libraries in {ENVIRONMENT}. The first time takes a few minutes.")
    for earlier in ENVIRONMENT.glob("segstudio-*.stamp"):
        earlier.unlink()
    make_environment()
    install = ["install", "--disable-pip-version-check", "--prefer-binary", "--editable", f".[{extra}]"]
    # Standard output is kept for the results of the command that follows.
    if subprocess.call([PYTHON, "-m", "pip", *install], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The install failed, for the reason above. Run the same command again to retry.")
    tell("Compiling the kernels for this machine, which takes up to a minute.")
    subprocess.run([PYTHON, "-P", "-m", "segstudio.core.rehearsal"], stdout=sys.stderr, check=True)
    for covered in {extra, "video"}:
        stamp.with_name(f"segstudio-{covered}.stamp").write_text(wanted)


def make_environment() -> None:
    """An environment with pip. One is replaced only if its Python no longer starts."""
    if not (Path(PYTHON).exists() and succeeds("-c", "import sys; sys.exit(sys.prefix == sys.base_prefix)")):
        venv.create(ENVIRONMENT, clear=True, symlinks=sys.platform != "win32")
    if succeeds("-m", "pip", "--version"):
        return
    if not succeeds("-c", "import ensurepip"):  # Debian and Ubuntu package it apart.
        package = f"python3.{sys.version_info.minor}-venv"
        install_system_packages(f"apt-get install -y {package}", "This Python comes without ensurepip")
    subprocess.run([PYTHON, "-m", "ensurepip", "--upgrade"], stdout=sys.stderr, check=True)


def succeeds(*arguments: str) -> bool:
    return not subprocess.run([PYTHON, *arguments], capture_output=True).returncode


def install_qt_libraries() -> None:
    from segstudio.ui.services.system_libraries import install_command, missing_libraries

    if missing := missing_libraries():
        if command := install_command(missing):
            install_system_packages(command, "The window needs system libraries that are missing")
        else:
            sys.exit(f"The window needs {', '.join(missing)}: install them with your package manager.")


def install_system_packages(command: str, reason: str) -> None:
    """Run a package manager's command as an administrator, or stop and name it."""
    script = f"apt-get update; {command}" if command.startswith("apt-get") else command
    # With no terminal, sudo must not wait for a password.
    sudo = [] if os.geteuid() == 0 else ["sudo"] if sys.stdin.isatty() else ["sudo", "-n"]
    if shutil.which(command.split()[0]) and (not sudo or shutil.which("sudo")):
        tell(f"{reason}; running: {shlex.join([*sudo, *command.split()])}")
        shell = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "sh", "-c", script]
        if not subprocess.call(shell, stdout=sys.stderr):
            return
    sys.exit(f"{reason}; run: sudo {command}")


def tell(news: str) -> None:
    print(news, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command again to go on.")
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"segstudio cannot be set up in {ENVIRONMENT}: {error}")
