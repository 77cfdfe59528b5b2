"""Whether a model suits an image."""

import re

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.warning import warn
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.normalised import bands_in_use, in_real_values, needs_range, sample_pixels
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.model.file import Model

_FAR_PIXEL_SIZE = 1.9


def refuse_other_bands(model: Model, image: Image) -> None:
    """Refuse an image whose bands are not those that were judged. Gray is one band or three equal ones."""
    if not _takes_as_it_is(model, image):
        raise _other_bands(model, image)


def with_bands_of(model: Model, image: Image | ImageInfo) -> Model:
    """The model as it applies to an image with further bands, or with its bands in another order.

    It finds those that it uses by their names, and by their positions if either side does not name them.
    """
    bands, count = model.setup.bands, image.band_count
    wanted, present = _telling(model.band_names), _telling(image.band_names)
    judged = max((each for each in model.band_counts if each <= count), default=len(wanted))
    use = bands.use or tuple(range(judged))
    names = [wanted[band] for band in use] if max(use, default=0) < len(wanted) else []
    if names and all(wanted.count(name) == present.count(name) == 1 for name in names):
        found = tuple(map(present.index, names))
        if found == use and count in model.band_counts:
            return model
    elif _takes_as_it_is(model, image):
        return model
    elif present and (lacking := [name for name in names if name not in present]):
        name = model.band_names[wanted.index(lacking[0])]
        raise SegstudioError(f"The model uses the band {name}, but this image has {_some(image.band_names)}.")
    elif judged and judged < count and not (judged == 1 and count == 3 and not present):
        found = use
    else:  # One band of a colour picture would be a poor stand-in for gray.
        raise _other_bands(model, image)
    setup = model.setup.model_copy(update={"bands": bands.model_copy(update={"use": found})})
    return model.model_copy(update={"setup": setup, "band_counts": (count,), "band_names": image.band_names})


def _telling(names: tuple[str, ...]) -> list[str]:
    """Names to compare, unless they are only numbers, such as Band 1."""
    folded = [name.strip().casefold() for name in names]
    return (
        []
        if all(re.fullmatch(r"(band|layer|channel|ch|c)?[ _:]*[\d:]+", name) for name in folded)
        else folded
    )


def _takes_as_it_is(model: Model, image: Image | ImageInfo) -> bool:
    """Of a header alone it cannot be told whether three bands are equal, which is left for later."""
    bands = model.setup.bands
    if not model.band_counts or image.band_count in model.band_counts:
        return True
    if bands.use or bands.weights or not {1, 3} & set(model.band_counts):
        return False
    if image.band_count == 3 and isinstance(image, Image):
        return bool((image.pixels == image.pixels[..., :1])[image.valid].all())
    return image.band_count == 1 or (image.band_count == 3 and not image.band_names)


def _other_bands(model: Model, image: Image | ImageInfo) -> SegstudioError:
    judged = " or ".join(map(str, model.band_counts))
    return SegstudioError(
        f"The model was made for images with {judged} band{'s' * (judged != '1')}, "
        f"but this one has {image.band_count}."
    )


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(names[:8]) + ", ..." * (len(names) > 8)


def warn_if_unlike(model: Model, image: Image, size: WorkingSize) -> None:
    """Warn of an image far outside the intensity range or the resolution that was judged."""
    for message in (_range_doubt(model, image), _resolution_doubt(model, image, size)):
        if message:
            warn(message)


def _range_doubt(model: Model, image: Image) -> str | None:
    bands = model.setup.bands
    if bands.range is None or not needs_range(image.pixels.dtype):
        return None
    used = bands_in_use(image.band_count, bands.use)
    sample = sample_pixels(image.pixels, image.valid)[:, used]
    if sample.size == 0:
        return None
    low, high = in_real_values(bands.range, image, used)
    shares = (sample.astype(float) - low) / (high - low)
    clipped = np.mean((shares < -0.1) | (shares > 1.1)) > 0.25
    if clipped or 0 < np.ptp(shares) < 2 / 255:
        low, high = bands.range
        return f"The image's values lie far from the model's intensity range, {low:g} to {high:g}."
    return None


def _resolution_doubt(model: Model, image: Image, size: WorkingSize) -> str | None:
    if not model.is_starter and all(judged.kind != size.kind for judged in model.fits):
        return f"The model was made at the working size {model.default_size}, and may not suit {size}."
    if model.pixel_size is None or image.pixel_size is None or size.kind == "pixels":
        return None
    judged, given = (max(pixel_size, size.value) for pixel_size in (model.pixel_size, image.pixel_size))
    if max(judged / given, given / judged) > _FAR_PIXEL_SIZE:
        sizes = [WorkingSize("metres", value) for value in (given, judged)]
        return f"The image has {sizes[0]} a pixel, far from the {sizes[1]} that the model was made for."
    return None
