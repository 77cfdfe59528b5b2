"""Colours, icons and the style sheet, light and dark."""

from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True)
class Colours:
    window: str
    panel: str
    well: str
    """Sunken areas behind pictures."""
    border: str
    hover: str
    text: str
    muted: str
    accent: str
    on_accent: str
    selection: str
    warning: str
    warning_text: str


LIGHT = Colours(
    "#f1f2f5", "#ffffff", "#e4e6eb", "#d3d6dd", "#e9ebf0", "#1c2027", "#5d6572", "#4a4fc9", "#ffffff",
    "#dfe0f5", "#fdf0d5", "#8a4b00",
)  # fmt: skip
DARK = Colours(
    "#191b20", "#23262d", "#14161a", "#393d47", "#2f333c", "#e7e9ee", "#9ba3b1", "#9297f5", "#14161a",
    "#373a50", "#43351a", "#f5c26b",
)  # fmt: skip

# Okabe and Ito's colour-blind-safe hues, each with a marker in pyqtgraph's names.
VERDICT_COLOURS = {"over": "#1f83c9", "well": "#0a9e74", "under": "#e08a00", "both": "#c76fa0"}
VERDICT_MARKERS = {"over": "t1", "well": "o", "under": "s", "both": "x"}
_ICON_COLOUR = "#7c8594"  # Reads on both backgrounds, so icons outlive a change of theme.

_RESOURCES = Path(str(files("segstudio.resources")))

_STYLE_SHEET = """
QFrame#panel {{ background: {panel}; border: 1px solid {border}; border-radius: 8px; }}
QFrame#banner {{ background: {warning}; border-radius: 6px; }}
QLabel#heading {{ font-weight: 600; }}
QLabel#muted {{ color: {muted}; }}
QLabel#warning {{ color: {warning_text}; }}
QPushButton {{ background: {panel}; border: 1px solid {border}; border-radius: 6px; padding: 5px 12px; }}
QPushButton:hover {{ background: {hover}; }}
QPushButton:checked {{ background: {accent}; color: {on_accent}; border-color: {accent}; }}
QPushButton:disabled {{ color: {muted}; background: transparent; }}
QPushButton#primary:enabled {{ background: {accent}; color: {on_accent}; border-color: {accent}; }}
QPushButton:focus, QPushButton#primary:focus, QToolButton:focus {{ border-color: {text}; }}
QToolButton {{ border: 1px solid transparent; border-radius: 5px; padding: 3px 5px; }}
QToolButton:hover {{ background: {hover}; }}
QToolButton:checked {{ background: {well}; border-color: {border}; }}
QToolButton#tool {{ border-color: {border}; }}
QToolButton#tool:focus {{ border-color: {text}; }}
QToolButton#tool:checked {{ background: {selection}; border-color: {accent}; }}
QToolButton::menu-indicator {{ image: none; }}
QFrame#choice {{ background: {well}; border-radius: 7px; }}
QFrame#choice QToolButton {{ color: {muted}; padding: 2px 6px; }}
QFrame#choice QToolButton:checked {{ color: {text}; background: {panel}; border-color: {border}; }}
QFrame#choice QToolButton:focus {{ border-color: {text}; }}
QComboBox, QAbstractSpinBox, QLineEdit {{ background: {panel}; border: 1px solid {border}; border-radius: 5px;
    padding: 3px 5px; }}
QComboBox:focus, QAbstractSpinBox:focus, QLineEdit:focus {{ border-color: {accent}; }}
QComboBox:disabled, QAbstractSpinBox:disabled, QLineEdit:disabled {{ background: {window}; }}
QComboBox::drop-down, QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{
    border: none; width: 18px; }}
QComboBox::down-arrow {{ image: url("{resources}/chevron-down.svg"); width: 11px; height: 11px; }}
QAbstractSpinBox::down-arrow {{ image: url("{resources}/chevron-down.svg"); width: 9px; height: 9px; }}
QAbstractSpinBox::up-arrow {{ image: url("{resources}/chevron-up.svg"); width: 9px; height: 9px; }}
QCheckBox::indicator:unchecked {{ border: 1px solid {muted}; border-radius: 2px; width: 12px; height: 12px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QSplitter::handle {{ background: transparent; }}
QListView, QTableView {{ border: none; }}
QTableView {{ selection-background-color: {selection}; selection-color: {text}; }}
QAbstractScrollArea::corner {{ border: none; }}
QTableView#summary {{ border-top: 1px solid {muted}; }}
QComboBox QListView {{ border: 1px solid {border}; }}
QComboBox, QComboBox QListView {{ selection-background-color: {selection}; selection-color: {text}; }}
QHeaderView::section {{ background: {panel}; color: {muted}; border: none; border-bottom: 1px solid {border};
    padding: 4px; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 9px; }}
QScrollBar:horizontal {{ height: 9px; }}
QScrollBar::handle {{ background: {border}; border-radius: 4px; min-height: 24px; min-width: 8px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QSlider {{ min-height: 18px; }}
QSlider::groove {{ height: 4px; background: {border}; border-radius: 2px; }}
QSlider::handle {{ width: 12px; margin: -6px 0; background: {accent}; border: 2px solid {panel};
    border-radius: 8px; }}
QSlider::handle:focus {{ border-color: {text}; }}
QProgressBar {{ background: {well}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
QStatusBar {{ color: {muted}; }}
QStatusBar::item {{ border: none; }}
QToolTip {{ background: {panel}; color: {text}; border: 1px solid {border}; padding: 4px; }}
"""


def colours() -> Colours:
    """The colours in force. Widgets that keep any should refresh on a PaletteChange event."""
    return DARK if QApplication.palette().window().color().lightness() < 128 else LIGHT


def apply_theme(name: str = "system") -> None:
    """`name` is light, dark or system."""
    system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    chosen = DARK if name == "dark" or (name == "system" and system_is_dark) else LIGHT
    role = QPalette.ColorRole
    palette = QPalette(QColor(chosen.panel), QColor(chosen.window))
    for colour, roles in (
        (chosen.panel, (role.Base, role.Button, role.ToolTipBase)),
        (chosen.window, (role.AlternateBase,)),
        (chosen.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (chosen.muted, (role.PlaceholderText,)),
        (chosen.accent, (role.Highlight, role.Accent, role.Link)),
        (chosen.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded(chosen.muted, 150))
    app = cast(QApplication, QApplication.instance())
    app.setPalette(palette)
    app.setStyleSheet(_STYLE_SHEET.format(**asdict(chosen), resources=_RESOURCES.as_posix()))


def faded(colour: str, alpha: int) -> QColor:
    result = QColor(colour)
    result.setAlpha(alpha)
    return result


def icon(name: str, colour: str = _ICON_COLOUR) -> QIcon:
    """A Material Design icon. The fonts load on first use, after the window is up."""
    import qtawesome

    return qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=faded(_ICON_COLOUR, 90))


def app_icon() -> QIcon:
    return QIcon(str(_RESOURCES / "segstudio.svg"))
