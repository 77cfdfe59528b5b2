"""The tile behind a point of the scatter, in a small window beside the mouse."""

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from segstudio.core._support.progress import Progress
from segstudio.core._support.words import format_k
from segstudio.core.model.verdicts import VerdictRecord
from segstudio.ui.label.places import ladder_request
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.drawn_view import to_qimage
from segstudio.ui.widgets.parts import column, text


class PointPreview(QFrame):
    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.ToolTip)
        self._context = context
        self.setObjectName("panel")
        self.picture, self._words = QLabel(), text()
        layout = column(self.picture, self._words, margin=6, gap=4)
        layout.setSizeConstraint(layout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)

    def show_verdict(self, record: VerdictRecord | None, place: QPoint) -> None:
        state, jobs = self._context.state, self._context.jobs
        jobs.cancel("point preview")
        self.hide()
        if record is None:
            return
        name = record.tile.image.name if record.tile else "No image"
        self._words.setText(f"{name}\n{record.verdict.title()} at k {format_k(record.k)} · {record.observer}")
        request = record.tile and ladder_request(state, record.tile, record.parameters, (record.k,))
        if not request:
            self._appear(None, place)
            return
        cache, ratio, style = state.cache, self.devicePixelRatioF(), self._context.style.chosen

        def work(_: Progress) -> np.ndarray:
            scene = cache.ladder(request).scenes[0]
            zoom = 240 * ratio / max(scene.focus[2:])
            size = round(scene.focus.width * zoom), round(scene.focus.height * zoom)
            return scene.render(size, scene.focus[:2], zoom, style)

        jobs.submit(
            "point preview",
            work,
            lambda pixels: self._appear(pixels, place),
            failed=lambda _: self._appear(None, place),
        )

    def _appear(self, pixels: np.ndarray | None, place: QPoint) -> None:
        self.picture.setVisible(pixels is not None)
        if pixels is not None:
            self.picture.setPixmap(QPixmap.fromImage(to_qimage(pixels, self.devicePixelRatioF()).copy()))
        self.adjustSize()
        self.move(place + QPoint(-self.width() - 14, 14))
        self.show()
