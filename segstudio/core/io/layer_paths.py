"""Paths for pyogrio, which parses each as an address: it cuts one at "!" or ";", and needs UTF-8."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MISREAD = re.compile("[!;?\t\r\n\ud800-\udfff]")
_SIDE_SUFFIXES = (".shx", ".dbf", ".prj", ".cpg")


@contextmanager
def plain_path(path: Path) -> Iterator[Path]:
    """A file or folder under a name that pyogrio takes as it is. It does so with any name on Windows."""
    path = path.absolute()
    if os.name == "nt" or not _MISREAD.search(str(path)):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "layer").with_suffix(path.suffix)
        link.symlink_to(path)
        for suffix in (*_SIDE_SUFFIXES, *map(str.upper, _SIDE_SUFFIXES)):
            if path.with_suffix(suffix).exists() and not link.with_suffix(suffix).exists():
                link.with_suffix(suffix).symlink_to(path.with_suffix(suffix))
        yield link
