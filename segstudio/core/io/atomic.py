"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from segstudio.core.errors import SegstudioError


@contextmanager
def atomic_path(
    path: str | Path, inputs: Iterable[str | Path] = (), scratch: Path | None = None
) -> Iterator[Path]:
    """A temporary path with the same suffix, renamed to `path` on success. `inputs` are never replaced.

    It lies beside `path`, or in `scratch` where a rename can reach `path` from there.
    """
    path = Path(path)
    temporary = path.with_name(f".segstudio-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
            raise SegstudioError(f"{path} is an input, so it is not overwritten: choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if scratch and scratch.stat().st_dev == path.parent.stat().st_dev:
            temporary = scratch / temporary.name
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        raise SegstudioError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
