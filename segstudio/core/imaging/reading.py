"""What a user says about files that do not say it themselves."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.lengths import read_length


class Reading(BaseModel):
    """`pixel_size` is in metres, for files that state none. `stack` is what a plain stack's planes are."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    pixel_size: PositiveFloat | None = None
    stack: Literal["bands", "frames"] | None = None

    @classmethod
    def parse(cls, pixel_size: float | str | None = None, stack: str | None = None) -> Self:
        """A pixel size is a number of metres, or a text with a unit."""
        if stack not in (None, "bands", "frames"):
            raise SegstudioError(f"A stack is read as bands or as frames, not as '{stack}'.")
        if pixel_size is not None:
            length = read_length(pixel_size)
            if not length or (isinstance(pixel_size, str) and not length.in_metres):
                raise SegstudioError(
                    f"The pixel size is a length with its unit, such as 0.5um or 10m, not '{pixel_size}'."
                )
            pixel_size = float(f"{length.value:.12g}")
        return cls.model_validate({"pixel_size": pixel_size, "stack": stack})


AS_STATED = Reading()
