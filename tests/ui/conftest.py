import threading

import pytest
import skimage.data
from PIL import Image
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from benchmarks.driver import Driver
from benchmarks.stand_in import StandInTrainer
from segstudio.core.model.setups import Setup
from segstudio.core.project import Project, ProjectSettings
from segstudio.core.session.session import Session
from segstudio.ui.services.files import FileChooser
from segstudio.ui.shell.app import make_application


def keep_preferences_in(folder):
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(folder))


@pytest.fixture(scope="session", autouse=True)
def application(qapp, tmp_path_factory):
    keep_preferences_in(tmp_path_factory.mktemp("home"))
    return make_application()


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Preferences, logs and the sample project go to a folder of the test's."""
    home = tmp_path / "home"
    keep_preferences_in(home)
    for name in ("user_data_path", "user_log_path"):
        monkeypatch.setattr(f"platformdirs.{name}", lambda app, name=name: home / name)


@pytest.fixture(autouse=True)
def quick_training(monkeypatch):
    monkeypatch.setattr(Session, "trainer", StandInTrainer)


@pytest.fixture
def photos(tmp_path):
    """Three photographs of four tiles each."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for name in ("astronaut", "chelsea", "coffee"):
        Image.fromarray(getattr(skimage.data, name)()).resize((320, 240)).save(folder / f"{name}.png")
    return folder


@pytest.fixture
def driver(qtbot):
    """An empty window. The test fails if it leaves a window or a job's thread behind."""
    driver = Driver()
    yield driver
    driver.close()
    assert not [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("segstudio-job")]


@pytest.fixture
def opened(driver, photos):
    """The window, at the first question about the photographs."""
    driver.open(photos)
    return driver


@pytest.fixture
def choose(monkeypatch):
    """choose(path) answers every file dialog with that path."""

    def answer(path):
        monkeypatch.setattr(FileChooser, "open_many", lambda *_: [path])
        monkeypatch.setattr(FileChooser, "open_one", lambda *_: path)
        monkeypatch.setattr(FileChooser, "folder", lambda *_: path)
        monkeypatch.setattr(FileChooser, "save", lambda *_: path)

    return answer


@pytest.fixture
def on_graph(driver, photos):
    """As `opened`, in a project that was set to the graph segmenter."""
    Project.create(photos / "photos.segstudio", ProjectSettings(setup=Setup())).close()
    driver.open(photos)
    return driver
