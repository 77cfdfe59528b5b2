"""The settings that give a verdict its meaning, and the choices made when fitting."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from segstudio.core.imaging.normalised import BandMapping
from segstudio.core.imaging.tiles import MOST_SHIFT, TILE_SIZE
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.learned.segmenter import LearnedSegmenter
from segstudio.core.segmenters.registry import KEEP_UNKNOWN, AnySegmenter, UnknownSegmenter, make_segmenter

FitKind = Literal["ordinal", "paper"]
TileSide = Annotated[int, Field(ge=16, le=1024)]


def project_segmenter(name: str) -> Segmenter:
    """A segmenter with the settings that a project starts it on."""
    return make_segmenter(name, min_size=50) if name == "graph" else make_segmenter(name)


class Setup(BaseModel):
    """All that decides what a tile looks like at a given k and working size."""

    # The defaults are what a table of verdicts means where it is silent, so they never change.

    model_config = ConfigDict(frozen=True, extra="forbid")

    segmenter: AnySegmenter = project_segmenter("graph")
    tile_size: tuple[TileSide, TileSide] = TILE_SIZE
    bands: BandMapping = BandMapping()

    @classmethod
    def from_stored(cls, text: str) -> "Setup":
        """The setup of stored verdicts, whose segmenter need not be known."""
        return cls.model_validate_json(text, context=KEEP_UNKNOWN)

    @property
    def is_known(self) -> bool:
        """Whether this segstudio has its segmenter, in that version."""
        return not isinstance(self.segmenter, UnknownSegmenter)

    @property
    def network(self) -> Network | None:
        """The segmenter's weights, if it was trained on examples."""
        return self.segmenter.network if isinstance(self.segmenter, LearnedSegmenter) else None

    def without_range(self) -> "Setup":
        """This setup as it applies to 8-bit images, which no intensity range affects."""
        return self.model_copy(update={"bands": self.bands.model_copy(update={"range": None})})


class FitOptions(BaseModel):
    """How verdicts become a model. Changing any of this needs no new verdict."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    fit: FitKind = "ordinal"
    observer: str | None = Field(None, description="Fit this observer's verdicts alone.")
    starter: bool = Field(True, description="Lean on the starter model while verdicts are few.")
    further_features: bool = Field(True, description="Use what cross-validation supports besides U_w.")
    clamp: bool = Field(True, description="Keep k within the range that was judged well.")
    shift: float = Field(
        0,
        ge=-MOST_SHIFT,
        le=MOST_SHIFT,
        description="Moves the optimal line along log k; above 0 is coarser.",
    )
