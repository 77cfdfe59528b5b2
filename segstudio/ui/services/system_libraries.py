"""Qt aborts when a Linux library that it needs is missing, so that is found out first.

This file imports only the standard library: the launcher runs it before anything is installed.
"""

import ctypes
import os
import shutil
import sys

_MANAGERS = {
    "apt-get": "apt-get install -y",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --needed --noconfirm",
}
_FONT = "a font"
# Each library, with its package for those managers in their order.
_ALWAYS = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
    "libexpat.so.1": ("libexpat1", "expat", "expat"),
    "libzstd.so.1": ("libzstd1", "libzstd", "zstd"),
    _FONT: ("fonts-dejavu-core", "dejavu-sans-fonts", "ttf-dejavu"),
}
_FOR_X11 = {
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil", "xcb-util-renderutil"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util", "xcb-util"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb", "libxcb"),
    **{
        f"libxcb-{part}.so.0": (f"libxcb-{part}0", "libxcb", "libxcb")
        for part in ("randr", "render", "shape", "shm", "xfixes")
    },
}


def missing_libraries() -> list[str]:
    """Of those that Qt needs on this kind of display."""
    wanted = (_ALWAYS | _FOR_X11 if _uses_x11() else _ALWAYS) if sys.platform == "linux" else {}
    return [name for name in wanted if not (_has_font() if name == _FONT else _loads(name))]


def install_command(libraries: list[str]) -> str | None:
    """The shell command, for an administrator, that installs them. None with an unknown package manager."""
    for column, (manager, command) in enumerate(_MANAGERS.items()):
        if shutil.which(manager):
            packages = dict.fromkeys((_ALWAYS | _FOR_X11)[name][column] for name in libraries)
            return " ".join([command, *packages])
    return None


def why_no_window() -> str | None:
    """One sentence that says why the window cannot open and what to do, or None if it can."""
    if sys.platform != "linux":
        return None
    if missing := missing_libraries():
        command = install_command(missing)
        advice = f"run: sudo {command}" if command else "install them with your package manager."
        return f"The window needs system libraries that are missing ({', '.join(missing)}); {advice}"
    if _uses_x11() and not (os.environ.get("DISPLAY") and _display_answers()):
        return (
            "There is no display to open the window on; `segstudio --help` lists the commands that need none."
        )
    return None


def _uses_x11() -> bool:
    platform = os.environ.get("QT_QPA_PLATFORM")
    return platform.startswith("xcb") if platform else not os.environ.get("WAYLAND_DISPLAY")


def _has_font() -> bool:
    """Without one, Qt draws every letter as a box."""
    if not _loads("libfontconfig.so.1"):
        return False
    fonts = ctypes.CDLL("libfontconfig.so.1").FcConfigGetFonts
    fonts.restype = ctypes.POINTER(ctypes.c_int)  # A font set begins with its count.
    found = fonts(None, 0)
    return bool(found and found[0])


def _loads(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def _display_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    if failed:
        xcb.xcb_disconnect(connection)
    return not failed  # A working one stays open: a server may reset when its last client leaves.
