"""Libraries that only some users install."""

import importlib
import sys
from types import ModuleType

from segstudio.core._support.errors import SegstudioError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module of an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        # The pip on the path may be another environment's: the launcher's is never activated.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        command = f'{python} -m pip install "segstudio[{extra}]"'
        raise SegstudioError(f"{purpose} needs the {extra} extra, which {command} adds.") from error
