"""Libraries that only some users install."""

import importlib
from types import ModuleType

from segstudio.core.errors import SegstudioError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module of an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SegstudioError(
            f'{purpose} needs the {extra} extra: run pip install ".[{extra}]" in segstudio\'s folder.'
        ) from error
