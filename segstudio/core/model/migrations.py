"""The model file's formats, each as the step from the one before. A released step never changes."""

from typing import Any

Fields = dict[str, Any]


def setup_from_format_1(setup: Any) -> Any:
    """State the segmenter and its version, which were graph and 1 where a file was silent."""
    if not isinstance(setup, dict):
        return setup
    segmenter = setup.get("segmenter", {"name": "graph", "min_size": 50})
    return setup | {"segmenter": {"version": 1} | segmenter} if isinstance(segmenter, dict) else setup


def _to_2(fields: Fields) -> Fields:
    return fields | {"setup": setup_from_format_1(fields.get("setup"))}


_STEPS = (_to_2,)
FORMAT_VERSION = 1 + len(_STEPS)


def migrated(fields: Fields) -> Fields:
    """A model file's content in today's format. What is not valid is left for validation to name."""
    fields = {"version": 1} | fields
    for version, step in enumerate(_STEPS, 1):
        if fields["version"] == version:
            fields = step(fields) | {"version": version + 1}
    return fields
