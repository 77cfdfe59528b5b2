"""Writing a file whole or not at all, and not over what must be kept."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.sources.kinds import is_zarr


@contextmanager
def atomic_path(
    path: str | Path, inputs: Iterable[str | Path] = (), scratch: Path | None = None
) -> Iterator[Path]:
    """A temporary path with the same suffix, renamed to `path` on success. `inputs` are never replaced.

    It lies beside `path`, or in `scratch` where a rename can reach `path` from there. It may become a Zarr
    store, which replaces no folder but another store.
    """
    path = Path(path)
    temporary = path.parent / f".segstudio-{uuid.uuid4().hex[:12]}{path.suffix}"
    try:
        with writing(path):
            _check_target(path, inputs)
            path.parent.mkdir(parents=True, exist_ok=True)
            if scratch and scratch.stat().st_dev == path.parent.stat().st_dev:
                temporary = scratch / temporary.name
            yield temporary
            if not temporary.is_dir():
                with temporary.open("rb+") as written:
                    os.fsync(written.fileno())
            elif path.exists():
                remove(path)
            temporary.replace(path)
    finally:
        remove(temporary)


def remove(path: Path) -> None:
    """A file or a store, as far as that can be done."""
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into a sentence about `path`."""
    try:
        yield
    except OSError as error:
        raise SegstudioError(f"{path} cannot be written: {error.strerror or error}.") from error


def check_named_output(
    path: Path, kind: str, is_kind: Callable[[bytes], bool], inputs: Iterable[Path], overwrite: bool
) -> None:
    """Naming a file asks to replace an earlier `kind` there, which `is_kind` knows by its first bytes.

    Anything else is most likely a slip of the hand, and is refused.
    """
    with writing(path):
        _check_target(path, inputs)
        if path.exists() and not overwrite:
            with path.open("rb") as file:
                start = file.read(2**16)
            if start and not is_kind(start):
                raise in_the_way(path, f"is not a segstudio {kind}")


def in_the_way(path: Path, reason: str) -> SegstudioError:
    return SegstudioError(
        f"{path} {reason}, so it is kept: move it, write elsewhere, or use the overwrite option."
    )


def _check_target(path: Path, inputs: Iterable[str | Path]) -> None:
    if not path.exists():
        return
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise SegstudioError(f"{path} is an input, so it is not overwritten: choose another name.")
    if not path.is_file() and not (path.suffix == ".zarr" and is_zarr(path)):
        raise SegstudioError(f"{path} is a folder or a device, but this output needs a file's name.")
    if path.suffix.lower() == ".segstudio":
        raise SegstudioError(f"{path} is a project, so it is not overwritten: choose another name.")
