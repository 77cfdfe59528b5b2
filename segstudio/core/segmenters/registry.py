"""The segmenters, by name."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationError

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.edges import EdgesSegmenter
from segstudio.core.segmenters.graph.segmenter import GraphSegmenter
from segstudio.core.segmenters.merge.segmenter import MergeSegmenter
from segstudio.core.segmenters.slic.segmenter import SlicSegmenter

SEGMENTERS: dict[str, type[Segmenter]] = {
    "graph": GraphSegmenter,
    "merge": MergeSegmenter,
    "edges": EdgesSegmenter,
    "slic": SlicSegmenter,
}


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
        raise SegstudioError(f"The {name} segmenter cannot take {first_problem(error)}.") from error


def _from_fields(value: Any) -> Any:
    if isinstance(value, dict):
        return make_segmenter(**{**value, "name": str(value.get("name"))})
    return value


AnySegmenter = Annotated[SerializeAsAny[Segmenter], BeforeValidator(_from_fields)]
"""The type of a field that stores a segmenter in a project or model."""
