"""Whether a model suits an image."""

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.warning import warn
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.normalised import bands_in_use, in_real_values, needs_range, sample_pixels
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.file import Model

_FAR_PIXEL_SIZE = 1.9


def refuse_other_bands(model: Model, image: Image) -> None:
    """Refuse an image whose bands are not those that were judged. Gray is one band or three equal ones."""
    if not model.band_counts or image.band_count in model.band_counts:
        return
    bands = model.setup.bands
    if not (bands.use or bands.weights) and {1, 3} & set(model.band_counts):
        pixels = image.pixels
        if image.band_count == 1 or (
            image.band_count == 3 and (pixels == pixels[..., :1])[image.valid].all()
        ):
            return
    judged = " or ".join(map(str, model.band_counts))
    raise SegstudioError(
        f"The model was made for images with {judged} band{'s' * (judged != '1')}, "
        f"but this one has {image.band_count}."
    )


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
