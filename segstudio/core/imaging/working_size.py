"""The resolution at which an image is judged and segmented."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import core_schema

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.lengths import read_length

_SAME_PIXEL = 1.1
"""Pixel sizes within this factor count as one, since a nominal size is seldom the size on the ground."""


@dataclass(frozen=True, order=True)
class WorkingSize:
    """Native, a long side in pixels, or metres a pixel. Written `native`, `640`, `30m` or `0.5um`."""

    kind: Literal["native", "pixels", "metres"] = "native"
    value: float = 0

    @classmethod
    def parse(cls, text: "str | int | WorkingSize") -> "WorkingSize":
        if str(text).strip().lower() == "native":
            return cls()
        if length := read_length(text):
            if length.in_metres:
                return cls("metres", float(f"{length.value:.6g}"))
            if length.value.is_integer():
                return cls("pixels", int(length.value))
        raise SegstudioError(f"'{text}' is not a working size: use native, 640, 30m or 0.5um.")

    def __str__(self) -> str:
        if self.kind == "metres":
            return f"{self.value:g}m" if self.value >= 1e-3 else f"{self.value * 1e6:g}um"
        return "native" if self.kind == "native" else str(int(self.value))

    def refuse_if_finer(self, pixel_size: float | None) -> None:
        """Refuse a request for smaller pixels than an image has, which could only be ignored."""
        if self.kind == "metres" and pixel_size and pixel_size > _SAME_PIXEL * self.value:
            own = WorkingSize("metres", float(f"{pixel_size:.3g}"))
            raise SegstudioError(
                f"The working size {self} is finer than the image's own {own} a pixel, "
                f"and images are never enlarged: use native, or {own} or more."
            )

    def shape_for(self, shape: tuple[int, ...], pixel_size: float | None = None) -> tuple[int, int]:
        """The (H, W) that an image of `shape` is reduced to. Nothing is enlarged."""
        factor = 1.0
        if self.kind == "pixels":
            factor = self.value / max(shape[:2])
        elif self.kind == "metres":
            if pixel_size is None:
                raise SegstudioError(f"The working size {self} needs an image that states its pixel size.")
            factor = pixel_size / self.value
        factor = min(factor, 1.0)
        return max(int(shape[0] * factor + 0.5), 1), max(int(shape[1] * factor + 0.5), 1)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.parse,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )


NATIVE = WorkingSize()
