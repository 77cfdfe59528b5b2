"""What is remembered of training on examples."""

from pydantic import Field, NonNegativeInt, PositiveInt

from segstudio.core._support.words import counted
from segstudio.core.metrics.objects import ObjectCounts
from segstudio.core.model.fits import Stored


class ExampleEvidence(Stored):
    """The examples behind a network. Counts are of matched, true and found objects."""

    examples: NonNegativeInt
    images: NonNegativeInt
    steps: NonNegativeInt
    seed: NonNegativeInt = 0
    band_counts: tuple[PositiveInt, ...] = ()
    band_names: tuple[str, ...] = ()
    held_out: ObjectCounts | None = Field(None, description="In examples that were left out of training.")
    untaught: ObjectCounts | None = Field(None, description="In the same, by the segmenter used before.")

    def __str__(self) -> str:
        source = f"{counted(self.examples, 'example')} on {counted(self.images, 'image')}"
        if not (self.held_out and self.untaught):
            return f"{source}, with too few objects to hold any out for a test"
        return f"{source}; held-out F1 {self.held_out.f1 or 0:.2f}, untaught {self.untaught.f1 or 0:.2f}"
