"""The segmenters, by name."""

from typing import Annotated, Any, ClassVar, NoReturn

from pydantic import BeforeValidator, ConfigDict, SerializeAsAny, ValidationError, ValidationInfo

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.edges import EdgesSegmenter
from segstudio.core.segmenters.graph.segmenter import GraphSegmenter
from segstudio.core.segmenters.learned.segmenter import LearnedSegmenter
from segstudio.core.segmenters.merge.segmenter import MergeSegmenter
from segstudio.core.segmenters.slic.segmenter import SlicSegmenter

SEGMENTERS: dict[str, type[Segmenter]] = {
    "graph": GraphSegmenter,
    "merge": MergeSegmenter,
    "learned": LearnedSegmenter,
    "edges": EdgesSegmenter,
    "slic": SlicSegmenter,
}

KEEP_UNKNOWN = {"keep_unknown": True}
"""The validation context in which a segmenter that this segstudio lacks is no error."""


class UnknownSegmenter(Segmenter):
    """One that another segstudio stored. It keeps its settings, and cannot run."""

    model_config = ConfigDict(extra="allow")

    summary: ClassVar[str] = "Comes from another version of segstudio."

    def __str__(self) -> str:
        return f"{self.name} version {self.version}, which this segstudio lacks"

    def prepare(self, *_: Any, **__: Any) -> NoReturn:
        raise SegstudioError(f"That needs {self}.")

    def context(self, *_: Any, **__: Any) -> NoReturn:
        self.prepare()


def make_segmenter(name: str | Segmenter = "graph", **settings: Any) -> Segmenter:
    """The segmenter called `name` with its defaults, or the one given, with `settings` changed."""
    if isinstance(name, Segmenter):
        stored = name.model_dump()
        if stored | settings == stored:
            return name
        del stored["version"]  # Other settings mean what they do today.
        return make_segmenter(**stored | settings)
    if not isinstance(name, str) or name not in SEGMENTERS:
        raise SegstudioError(f"There is no segmenter '{name}': choose from {', '.join(SEGMENTERS)}.")
    try:
        return SEGMENTERS[name](**settings)
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("version",):
            raise SegstudioError(f"This segstudio lacks {name} version {settings['version']}.") from error
        raise SegstudioError(f"The {name} segmenter cannot take {first_problem(error)}.") from error


def _from_fields(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, dict):
        return value
    value = value | {"name": str(value.get("name"))}
    if info.context == KEEP_UNKNOWN and _is_unknown(value):
        return UnknownSegmenter(**value)
    return make_segmenter(**value)


def _is_unknown(fields: dict[str, Any]) -> bool:
    """Whether it has a name, a version or a setting that does not exist here."""
    if fields["name"] not in SEGMENTERS:
        return True
    try:
        SEGMENTERS[fields["name"]](**fields)
    except ValidationError as error:
        return any(
            each["loc"] == ("version",) or each["type"] == "extra_forbidden" for each in error.errors()
        )
    return False


AnySegmenter = Annotated[SerializeAsAny[Segmenter], BeforeValidator(_from_fields)]
"""The type of a field that stores a segmenter in a project or model."""
