"""Finding tiles among the project's images, and what to ask the library for them."""

from collections.abc import Mapping

from segstudio.core.imaging.tiles import LADDER
from segstudio.core.model.verdicts import Tile
from segstudio.core.project import ProjectImage
from segstudio.core.session.ladders import LadderRequest
from segstudio.ui.state.project_state import ProjectState


def ladder_request(
    state: ProjectState, tile: Tile, parameters: Mapping[str, float], ks: tuple[float, ...] = LADDER
) -> LadderRequest | None:
    """None if the tile's image is not in the project."""
    image, settings = state.find(tile.image), state.settings
    if image is None:
        return None
    values = {
        each.name: parameters.get(each.name, each.default) for each in settings.setup.segmenter.parameters
    }
    return LadderRequest(image, tile, settings.setup, settings.contrast, tuple(sorted(values.items())), ks)


def middle_tile(state: ProjectState, image: ProjectImage) -> Tile:
    size, tile_size = state.size, state.settings.setup.tile_size
    rows, cols = image.grid(size, tile_size).shape
    return image.tile(size, tile_size, rows // 2 * cols + cols // 2)


def next_tile(state: ProjectState, tile: Tile | None, step: int) -> Tile | None:
    """The tile after (1) or before (-1) one of the current image, going on into the other images."""
    size, tile_size, image = state.size, state.settings.setup.tile_size, state.image
    if tile and image and image.suits(size):
        index = tile.row * image.grid(size, tile_size).shape[1] + tile.col + step
        if 0 <= index < image.tile_count(size, tile_size):
            return image.tile(size, tile_size, index)
    other = state.neighbour(step, lambda each: each.suits(size))
    if other is None:
        return None
    return other.tile(size, tile_size, 0 if step > 0 else other.tile_count(size, tile_size) - 1)


def why_no_tile(image: ProjectImage) -> str:
    if image.state == "present":
        return f"{image.ref.name} states no pixel size, so it cannot be shown at this working size."
    happened = "is missing" if image.state == "missing" else "has changed since it was added"
    return f"{image.ref.name} {happened}. Its verdicts are kept. Use Project › Find missing images."
