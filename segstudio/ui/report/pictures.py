"""One image of the report by every method, side by side with linked zoom."""

from PySide6.QtWidgets import QWidget

from segstudio.core._support.progress import Progress
from segstudio.core._support.warning import gathered_warnings
from segstudio.core._support.words import format_k
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.file import Model
from segstudio.core.project import ProjectImage
from segstudio.core.rendering.pictures import Scene, display_rgb, heat_map
from segstudio.core.report.comparison import METHODS, compare_methods
from segstudio.ui.services.viewing import Viewport
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.canvas import Canvas
from segstudio.ui.widgets.parts import row

_CHANNEL = "report pictures"
_TITLES = {"original": "Original", **METHODS, "k_map": "k map"}


class PictureStrip(QWidget):
    """A report keeps no label maps, so that it fits in memory: the image is segmented again."""

    def __init__(self, context: Context, viewport: Viewport) -> None:
        super().__init__()
        self._context, self._viewport = context, viewport
        self.canvases = {
            key: Canvas(title, viewport, context.style if key in METHODS else None)
            for key, title in _TITLES.items()
        }
        self.setLayout(row(*((canvas, 1) for canvas in self.canvases.values()), gap=4))

    def clear(self, reason: str = "") -> None:
        self._context.jobs.cancel(_CHANNEL)
        self._viewport.fit()
        for key, canvas in self.canvases.items():
            canvas.show_scene(None, placeholder=reason if reason and key == "original" else _TITLES[key])

    def show_image(self, image: ProjectImage, model: Model, size: WorkingSize) -> None:
        cache, contrast = self._context.state.cache, self._context.state.settings.contrast

        def work(progress: Progress) -> tuple[dict[str, Scene], dict[str, str]]:
            prepared = cache.prepared_image(image, model.setup, size)
            with gathered_warnings():  # The report lists them already.
                comparison = compare_methods(prepared, model, progress=progress)
            original = Scene.of(display_rgb(prepared.source, contrast), prepared.source.valid)
            scenes = {method: original.with_regions(labels) for method, labels in comparison.labels.items()}
            k_map = comparison.adaptive.k_map
            scenes |= {"original": original, "k_map": Scene.of(heat_map(k_map), original.valid)}
            low, high = format_k(float(k_map.min())), format_k(float(k_map.max()))
            return scenes, _TITLES | {
                "constant": f"Constant k = {format_k(comparison.constant_k)}",
                "k_map": f"k map: {low} to {high}" if low != high else f"k map: {low} throughout",
            }

        def show(pictures: tuple[dict[str, Scene], dict[str, str]]) -> None:
            scenes, captions = pictures
            for key, canvas in self.canvases.items():
                canvas.show_scene(scenes[key], captions[key])

        self.clear()
        self._context.jobs.submit(_CHANNEL, work, show, failed=self.clear)
