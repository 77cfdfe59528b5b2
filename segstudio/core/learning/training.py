"""From verdicts to fits and models."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.learning.fitting import Fitter
from segstudio.core.learning.ordinal import leads
from segstudio.core.learning.table import VerdictTable, fittable, missing_verdicts
from segstudio.core.learning.validation import held_out
from segstudio.core.model.file import Evidence, Model, Provenance
from segstudio.core.model.fits import Fit, OrdinalFit
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.model.verdicts import Origin, Verdict, VerdictRecord, matching, shared_band_names


class TooFewVerdicts(SegstudioError):
    """No line can be drawn, because a kind of verdict was never given."""


def fit_verdicts(
    records: Iterable[VerdictRecord],
    setup: Setup,
    training: FitOptions,
    like: Fit | None = None,
) -> Fit:
    """Fit all of `records`, which the caller has narrowed to one setup, working size and observer.

    Parameters
    ----------
    like : Fit, optional
        An earlier fit whose cross-validated choices are kept, which is many times faster.

    Raises
    ------
    TooFewVerdicts
    """
    records = fittable(records)
    _require_every_verdict(records, training)
    fitter = Fitter(setup, training)
    if like and like.kind == training.fit:
        terms = dict.fromkeys([*fitter.base_terms, *(term for term in like.terms if term in fitter.terms)])
        return fitter.refit(VerdictTable.of(records, terms), like)
    return fitter.fit(records)


def train(
    records: Iterable[VerdictRecord],
    setup: Setup,
    training: FitOptions | None = None,
    default_size: WorkingSize | None = None,
) -> Model:
    """Make a model from the verdicts given under `setup`, whatever their order and times.

    It has a fit for each working size that lacks no verdict. Its default size is `default_size`
    if that has a fit, and otherwise the one with most verdicts.

    Raises
    ------
    TooFewVerdicts
    """
    training = training or FitOptions()
    by_size: dict[WorkingSize, list[VerdictRecord]] = defaultdict(list)
    for record in fittable(matching(records, setup)):
        if training.observer in (None, record.observer):
            by_size[record.working_size].append(record)
    groups = {size: by_size[size] for size in sorted(by_size)}
    complete = {size: group for size, group in groups.items() if not missing_verdicts(group, training.fit)}
    if not complete:
        _require_every_verdict(max(groups.values(), key=len, default=[]), training)
    if default_size is None or default_size not in complete:
        default_size = max(complete, key=lambda size: len(complete[size]))

    fits = {size: fit_verdicts(group, setup, training) for size, group in complete.items()}
    images = [record.tile.image for group in complete.values() for record in group if record.tile]
    pixel_sizes = [image.pixel_size for image in images if image.pixel_size]
    starter = Fitter(setup, training).starter
    leans = any(leads(starter, fit.terms) for fit in fits.values())
    return Model(
        setup=setup,
        band_counts=tuple(sorted({image.band_count for image in images if image.band_count})),
        band_names=shared_band_names(image.band_names for image in images),
        pixel_size=statistics.median_low(pixel_sizes) if pixel_sizes else None,
        default_size=default_size,
        fits={size: _as_saved(fit) for size, fit in fits.items()},
        provenance=Provenance(
            leans_on=setup.segmenter.name if leans else None,
            evidence={size: _evidence(group, setup, training) for size, group in complete.items()},
        ),
    )


def _require_every_verdict(records: Sequence[VerdictRecord], training: FitOptions) -> None:
    if missing := missing_verdicts(records, training.fit):
        wanted = " and ".join(f"one '{verdict}'" for verdict in missing)
        raise TooFewVerdicts(f"There are too few verdicts to fit: at least {wanted} must be added.")


def _as_saved(fit: Fit) -> Fit:
    return fit.model_copy(update={"covariance": None}) if isinstance(fit, OrdinalFit) else fit


def _evidence(records: Sequence[VerdictRecord], setup: Setup, training: FitOptions) -> Evidence:
    counts = Counter(record.verdict for record in records)
    return Evidence(
        over=counts[Verdict.OVER],
        well=counts[Verdict.WELL],
        under=counts[Verdict.UNDER],
        derived=sum(record.origin is Origin.DERIVED for record in records),
        images=len({record.tile.image for record in records if record.tile}),
        held_out=held_out(records, setup, training),
    )
