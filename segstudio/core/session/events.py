"""What a session needs of the program that runs it, and how it tells that program of changes."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVarTuple

Values = TypeVarTuple("Values")


class Loop(Protocol):
    """The event loop on whose thread a session lives: asyncio's will do, and the window lends Qt's."""

    def call_soon_threadsafe(self, callback: Callable[[], object], /) -> object: ...

    def call_later(self, seconds: float, callback: Callable[[], object], /) -> object: ...


class Event(Generic[*Values]):
    """Calls its listeners at once and in order. It keeps them, so one that ends first must `disconnect`."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[*Values], object]] = []

    def connect(self, listener: Callable[[*Values], object]) -> None:
        self._listeners.append(listener)

    def disconnect(self, listener: Callable[[*Values], object]) -> None:
        self._listeners.remove(listener)

    def emit(self, *values: *Values) -> None:
        for listener in tuple(self._listeners):
            listener(*values)
