"""Every command of the window, declared once. Menus, keys and the shortcut sheet follow from this table."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenuBar, QWidget

from segstudio.ui.services.theme import icon


@dataclass(frozen=True)
class Command:
    """`keys` are shown; `other_keys` are the same keys on AZERTY, and on the keypad without Num Lock.

    `scope` is where it works: "app", "project", or workspaces by name; "fix" takes the place of a workspace
    in which regions are being fixed. A `local` key acts only while the tile has the focus,
    because lists and buttons need it too.
    """

    name: str
    text: str
    keys: tuple[str, ...] = ()
    scope: str = "project"
    icon: str = ""
    other_keys: tuple[str, ...] = ()
    checkable: bool = False
    repeats: bool = False
    local: bool = False


MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command("open_folder", "Open &folder of images…", ("Ctrl+Shift+O",), "app", "folder-image"),
        Command("open_files", "&Open project or images…", ("Ctrl+O",), "app", "file-outline"),
        Command("open_sample", "Open the sa&mple project", (), "app"),
        Command("close_project", "&Close project", ("Ctrl+W",)),
        None,
        Command("export_model", "&Export model…", ("Ctrl+E",), icon="export"),
        Command("load_model", "&Load model to preview…", ("Ctrl+L",), icon="import"),
        Command("apply_model", "&Apply model to folder…", ("Ctrl+B",), icon="folder-play-outline"),
        None,
        Command("make_report", "Make the &report", ("Ctrl+R", "F5"), "report"),
        Command("export_report", "Export the repor&t…", ("Ctrl+Shift+R",), "report", "file-export-outline"),
        None,
        Command("quit", "&Quit", ("Ctrl+Q",), "app"),
    ],
    "&Project": [
        Command("undo", "&Undo", ("Ctrl+Z",), "label tune report", "undo"),
        Command("redo", "&Redo", ("Ctrl+Shift+Z",), "label tune report", "redo", ("Ctrl+Y",)),
        None,
        Command("add_images", "Add &images…", ("Ctrl+I",), icon="image-plus"),
        Command("add_folder", "Add &folder…", ("Ctrl+Shift+I",), icon="folder-plus-outline"),
        Command("remove_image", "Remo&ve this image", ("Ctrl+Del",), "label tune report", "image-minus"),
        Command(
            "remove_folder", "Remove this image's f&older", (), "label tune report", "folder-minus-outline"
        ),
        Command("find_images", "Find missin&g images…", icon="image-search-outline"),
        None,
        Command(
            "merge_verdicts", "&Merge a project or CSV…", ("Ctrl+M",), icon="account-multiple-plus-outline"
        ),
        Command("export_verdicts", "E&xport verdicts as CSV…", icon="table-arrow-right"),
        Command("teach", "&Teach from ground truth…", icon="school-outline"),
        None,
        Command("settings", "&Settings…", ("Ctrl+,",), icon="cog-outline"),
    ],
    "&Judge": [
        Command("over", "&Over: too many pieces", ("1", "O"), "label tune", other_keys=("&", "Num+End")),
        Command("well", "&Well segmented", ("2", "W"), "label tune", other_keys=("é", "Num+Down")),
        Command("under", "&Under: things merged", ("3", "U"), "label tune", other_keys=('"', "Num+PgDown")),
        Command("both", "&Both wrong", ("4", "B"), "label tune", other_keys=("'", "Num+Left")),
        Command("skip", "&Skip", ("Space",), "label fix", local=True),
        Command("mark_range", "Start or end the well &range", ("R",), "label"),
        None,
        Command("finer", "&Finer step", ("Left",), "label tune fix", repeats=True, local=True),
        Command("coarser", "&Coarser step", ("Right",), "label tune fix", repeats=True, local=True),
        Command(
            "slightly_finer",
            "Finer by a quarter step",
            ("Shift+Left",),
            "label tune",
            repeats=True,
            local=True,
        ),
        Command(
            "slightly_coarser",
            "Coarser by a quarter step",
            ("Shift+Right",),
            "label tune",
            repeats=True,
            local=True,
        ),
        Command("previous_tile", "&Previous tile", ("Up",), "label tune", repeats=True, local=True),
        Command("next_tile", "&Next tile", ("Down",), "label tune", repeats=True, local=True),
        Command("previous_image", "Previous image", ("PgUp",), "label tune fix", repeats=True),
        Command("next_image", "Next image", ("PgDown",), "label tune fix", repeats=True),
        None,
        Command("guided", "&Guided questions", ("G",), "label", checkable=True),
        Command("blind", "B&lind: hide k and the model", ("K",), "label", "eye-off-outline", checkable=True),
    ],
    "Fi&x": [
        Command("fix", "&Fix the regions", ("E",), "label tune", "draw"),
        Command("fix_last", "Fix the last &wrong tile", ("Shift+E",), "label"),
        None,
        Command("tool_draw", "&Draw", ("D",), "fix", "lasso"),
        Command("tool_join", "&Join", ("J",), "fix", "vector-union"),
        Command("tool_cut", "&Cut", ("C",), "fix", "content-cut"),
        Command("tool_grow", "&Grow", ("G",), "fix", "arrow-expand-all"),
        Command("tool_shrink", "&Shrink", ("S",), "fix", "arrow-collapse-all"),
        Command("tool_background", "&Background", ("B",), "fix", "eraser"),
        Command("tool_unknown", "&Unknown", ("U",), "fix", "help-box"),
        Command("rest_background", "Cle&ar rest", ("A",), "fix", "broom"),
        None,
        Command("undo_gesture", "U&ndo the gesture", ("Ctrl+Z",), "fix", "undo"),
        Command("redo_gesture", "&Redo the gesture", ("Ctrl+Shift+Z",), "fix", "redo", ("Ctrl+Y",)),
        Command("confirm", "C&onfirm", ("Return",), "fix", other_keys=("Enter",), local=True),
    ],
    "&Tune": [
        Command("page_scale", "k map and target scale", ("Q",), "tune"),
        Command("page_tile", "Inspect a &tile", ("T",), "tune"),
        Command("page_objects", "&Objects: table and limits", ("A",), "tune"),
        Command("page_scores", "&Scores and ranking", ("S",), "tune"),
        None,
        Command("next_result", "&Next result", ("N",), "tune"),
        Command("next_layout", "Single, split, wipe or &methods", ("M",), "tune"),
        Command("wipe_left", "Wipe to the left", ("[",), "tune", repeats=True),
        Command("wipe_right", "Wipe to the right", ("]",), "tune", repeats=True),
        None,
        Command("draw_box", "Set k from a bo&x", ("X",), "tune", "vector-square"),
        Command("jump", "&Jump to the suggested scale", ("J",), "tune"),
        None,
        Command("previous_frame", "Previous frame", (",",), "tune", repeats=True),
        Command("next_frame", "Next frame", (".",), "tune", repeats=True),
        Command("play", "&Play or pause", ("P",), "tune", "play"),
        None,
        Command("load_labels", "Add &label maps…", (), "tune"),
        Command("load_truth", "Add &ground truth…", (), "tune"),
        Command("clear_labels", "&Remove label maps and ground truths", (), "tune", "close"),
        Command("clear_corrections", "Remove this image's &corrections", (), "tune"),
        Command("export_result", "&Export the result or view…", ("Ctrl+Shift+E",), "tune", "tray-arrow-down"),
        Command("restart", "Start cancelled work &again", ("F5",), "tune", "refresh"),
    ],
    "&View": [
        Command("show_label", "&Label", ("Ctrl+1",), other_keys=("Ctrl+&",)),
        Command("show_tune", "&Tune", ("Ctrl+2",), other_keys=("Ctrl+é",)),
        Command("show_report", "&Report", ("Ctrl+3",), other_keys=('Ctrl+"',)),
        None,
        Command("next_style", "Next &style of drawing", ("V",), "label tune report"),
        Command("peek", "Original, while the key is held", ("H",), "label tune report fix"),
        Command("contact_sheet", "&Contact sheet", ("C",), "label", "view-grid-outline", checkable=True),
        Command("review", "Revie&w verdicts", ("L",), "label", checkable=True),
        Command("save_scatter", "Save the scatter as PNG or SVG…", (), "label", "tray-arrow-down"),
        None,
        Command(
            "zoom_in", "Zoom &in", ("+",), "label tune report fix", other_keys=("=", "Ctrl++"), repeats=True
        ),
        Command(
            "zoom_out", "Zoom &out", ("-",), "label tune report fix", other_keys=("Ctrl+-",), repeats=True
        ),
        Command("zoom_fit", "&Fit", ("F", "0"), "label tune report fix", "fit-to-screen-outline"),
        Command("pan_left", "Pan left", ("Alt+Left",), "label tune report fix", repeats=True),
        Command("pan_right", "Pan right", ("Alt+Right",), "label tune report fix", repeats=True),
        Command("pan_up", "Pan up", ("Alt+Up",), "label tune report fix", repeats=True),
        Command("pan_down", "Pan down", ("Alt+Down",), "label tune report fix", repeats=True),
        Command("back", "Back to the picture", ("Esc",), "label tune report fix"),
        None,
        Command("toggle_theme", "Light or &dark", ("Ctrl+D",), "app", "theme-light-dark"),
    ],
    "&Help": [Command("shortcuts", "&Keyboard shortcuts", ("F1", "?"), "app", "keyboard-outline")],
}
COMMANDS = {command.name: command for menu in MENUS.values() for command in menu if command}


class _Relay(QObject):
    """Qt ends a connection with its receiver, which a bare function does not have."""

    def __init__(self, owner: QObject, handler: Callable[[], object]) -> None:
        super().__init__(owner)
        self._handler = handler

    def call(self) -> None:
        owner = self.parent()
        if not (isinstance(owner, QWidget) and owner.isHidden()):  # Workspaces share some actions.
            self._handler()


class Actions(QObject):
    """A QAction for each command. One is enabled while its scope is showing and nothing has barred it."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._actions = {name: self._make(command, parent) for name, command in COMMANDS.items()}
        self._workspace: str | None = None
        self._fixing: set[str] = set()
        self._barred: set[str] = set()
        self._refresh()

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def bind(self, owner: QObject, /, **handlers: Callable[[], object]) -> None:
        """Call each handler when the action of its name is triggered, for as long as `owner` lives."""
        for name, handler in handlers.items():
            self[name].triggered.connect(_Relay(owner, handler).call)

    def fill(self, bar: QMenuBar) -> None:
        for title, commands in MENUS.items():
            menu = bar.addMenu(title)
            for command in commands:
                menu.addAction(self[command.name]) if command else menu.addSeparator()

    def load_icons(self) -> None:
        for name, command in COMMANDS.items():
            if command.icon:
                self[name].setIcon(icon(command.icon))

    def attach_local_keys(self, widget: QWidget) -> None:
        widget.addActions([self[name] for name, command in COMMANDS.items() if command.local])

    def show_workspace(self, name: str | None) -> None:
        """None stands for the start page."""
        self._workspace = name
        if name is None:
            self._fixing.clear()
        self._refresh()

    def set_fixing(self, workspace: str, fixing: bool) -> None:
        """Give a workspace the fixing tools' keys in place of its own, or give its own back."""
        (self._fixing.add if fixing else self._fixing.discard)(workspace)
        self._refresh()

    def allow(self, name: str, allowed: bool) -> None:
        (self._barred.discard if allowed else self._barred.add)(name)
        self._enable(name)

    def _refresh(self) -> None:
        for name in COMMANDS:
            self._enable(name)

    def _enable(self, name: str) -> None:
        showing = "fix" if self._workspace in self._fixing else self._workspace
        scopes = {"app", "project", showing} if showing else {"app"}
        in_scope = not scopes.isdisjoint(COMMANDS[name].scope.split())
        self[name].setEnabled(in_scope and name not in self._barred)

    def _make(self, command: Command, window: QWidget) -> QAction:
        action = QAction(command.text, self)
        # macOS reports its ordinary arrows as keypad keys.
        others = [
            key for key in command.other_keys if not (key.startswith("Num+") and sys.platform == "darwin")
        ]
        action.setShortcuts([QKeySequence(key) for key in (*command.keys, *others)])
        action.setCheckable(command.checkable)
        action.setAutoRepeat(command.repeats)
        action.setToolTip(plain_text(command) + (f" ({key_names(command)})" if command.keys else ""))
        if command.local:
            action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        else:
            window.addAction(action)
        return action


def plain_text(command: Command) -> str:
    return command.text.replace("&", "").rstrip("…")


def key_names(command: Command) -> str:
    native = QKeySequence.SequenceFormat.NativeText
    return " or ".join(QKeySequence(key).toString(native) for key in command.keys)
