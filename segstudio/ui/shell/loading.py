"""The heavy imports, which wait until the window is on the screen."""

import gc
import threading
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from segstudio.core._support.progress import Progress

if TYPE_CHECKING:
    from segstudio.core.project import Project

_loading = threading.Lock()


@cache
def load_widgets() -> object:
    """On the GUI thread."""
    from segstudio.ui.services.collector import Collector

    return Collector()


def load_core(progress: Progress) -> None:
    """On a worker. It reports progress only on a first start, while the kernels are being compiled."""
    with _loading:
        from segstudio.core.session.warm_up import compile_ahead

        compile_ahead(progress)
        _load_views()


@cache
def _load_views() -> None:
    from segstudio.core.session.warm_up import warm_up_drawing

    warm_up_drawing()  # The GUI thread draws with kernels, and must not be the one to load them.
    import_module("segstudio.ui.shell.studio")  # It only defines classes, which any thread may do.
    gc.freeze()  # A collection that walks all these modules would stall the window.


def warm_up_kernels(progress: Progress) -> None:
    """On a worker: load the kernels that the first question needs."""
    load_core(progress)
    from segstudio.core.session.warm_up import warm_up_question

    warm_up_question(progress)
    gc.freeze()


def open_paths(
    paths: list[Path], project_path: Path | None, current: "Project | None"
) -> "tuple[Project, list[Path]]":
    from segstudio.core.project.opening import open_project

    project, rest = open_project(paths, project_path, current)
    sorted(project.images.values(), key=attrgetter("order"))  # The keys are kept, and slow to make.
    return project, rest


def open_sample(current: "Project | None") -> "tuple[Project, list[Path]]":
    from segstudio.core.project.opening import sample_folder
    from segstudio.core.session.sample_images import add_cell_pictures

    folder = sample_folder()
    add_cell_pictures(folder / "cells")
    return open_paths([folder], None, current)


@cache
def warm_up_widgets() -> None:
    """On the GUI thread: the first plot takes several times as long to build and paint as any later one."""
    from segstudio.ui.widgets.scatter import Scatter

    scatter = Scatter()
    scatter.grab()
    scatter.deleteLater()
