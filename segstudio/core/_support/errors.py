"""The failures that users are meant to see."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class SegstudioError(ValueError):
    """Bad input or a refused request, told in one sentence that names the file and the cause."""


class SegstudioWarning(UserWarning):
    """A result was delivered, with a reason to doubt it."""


def first_problem(error: "ValidationError") -> str:
    """The first thing that pydantic objects to, as a clause."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    cause = cause[:1].lower() + cause[1:]
    return f"{place}: {cause}" if place else cause


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module of an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        # The pip on the path may be another environment's: the launcher's is never activated.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        command = f'{python} -m pip install "segstudio[{extra}]"'
        raise SegstudioError(f"{purpose} needs the {extra} extra, which {command} adds.") from error
