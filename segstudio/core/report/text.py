"""What a report says in words, for the page, the window and the command alike."""

from segstudio.core._support.words import counted
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.metrics.score_info import OBJECT_SCORES, SCORE_INFO, format_score
from segstudio.core.model.file import Evidence, Model
from segstudio.core.report.results import SAME_WITHIN, Report, ReportTable

SHORT_TITLES = {"adaptive": "Adaptive", "constant": "Const. k", "slic": "SLIC"}
TABLE_NOTE = (
    f"Arrows point the better way. The best of each three is bold, with any within {SAME_WITHIN:.0%} of it. "
    "Mean and median leave out the images on which a score is undefined; "
    "the mean of an object score counts all the images' objects together."
)
_RIVALS = {"constant": "one constant k", "slic": "SLIC"}


def size_title(size: WorkingSize) -> str:
    titles = {
        "native": "Native size",
        "pixels": f"Long side up to {size} pixels",
        "metres": f"{size} a pixel",
    }
    return titles[size.kind]


def score_heading(key: str) -> str:
    """A score's title, with an arrow that points the better way."""
    info = SCORE_INFO[key]
    return info.title + {True: " ↑", False: " ↓", None: ""}[info.higher_is_better]


def cell_text(key: str, value: float | None) -> str:
    return format_score(round(value) if key == "n_regions" and value is not None else value)


def findings(table: ReportTable) -> list[str]:
    """How the adaptive method fares against each rival: by the paper's ratio, and by the truths if known."""
    sentences = []
    if flat := sum(row.has_one_k for row in table.rows):
        where = "every image" if flat == len(table.rows) else f"{flat} of {len(table.rows)} images"
        sentences.append(
            f"The model uses one k throughout {where}, which leaves nothing to compare with constant k."
        )
    if "f1" in table.keys:
        pooled = {key: table.mean(key)["adaptive"] for key in OBJECT_SCORES}
        figures = (
            f"{key.replace('_', ' ').replace('f1', 'F1')} {value:.2f}"
            for key, value in pooled.items()
            if value is not None
        )
        sentences.append(f"Over all objects, the model has {', '.join(figures)}.")
    for key in (key for key in ("ratio", "f1", "covering", "object_covering") if key in table.keys):
        name = SCORE_INFO[key].title[0].lower() + SCORE_INFO[key].title[1:]
        for rival, title in _RIVALS.items():
            better, same, worse = outcome = table.outcome(key, rival)
            if sum(outcome):
                ties = f", within {SAME_WITHIN:.0%} on {same}" if same else ""
                sentences.append(
                    f"By {name}, adaptive is better than {title} on {better} of "
                    f"{counted(sum(outcome), 'image')}{ties} and worse on {worse}."
                )
    return sentences


def model_facts(report: Report) -> list[tuple[str, str]]:
    """The model's settings and provenance, as (title, text)."""
    model, fit = report.model, report.model.fit_at()
    settings = model.setup.segmenter.model_dump(exclude={"name", "version", "network"})
    limits = ", ".join(model.keep.describe())
    facts = [
        ("Segmenter", ", ".join([model.setup.segmenter.name, *(f"{k} {v}" for k, v in settings.items())])),
        ("Fit", fit.kind + (f", shifted by {fit.shift:+.2f} in log k" if fit.shift else "")),
        ("Object limits", limits and f"{limits}; the comparison is of all regions"),
        ("Starter model", model.provenance.starter or ""),
        ("Leans on", f"the {model.provenance.leans_on} starter model" if model.provenance.leans_on else ""),
        ("Observers", ", ".join(report.observers)),
    ]
    return [(title, text) for title, text in facts if text] + evidence_facts(model)


def evidence_facts(model: Model, only: WorkingSize | None = None) -> list[tuple[str, str]]:
    """The examples and verdicts behind a model, held-out figures and any caution, as (title, text)."""
    evidence = [each for each in sorted(model.provenance.evidence.items()) if only in (None, each[0])]
    fits = [each for each in sorted(model.fits.items()) if only in (None, each[0])]
    facts = [(size_title(size), f"{_verdicts(each)} {_agreement(each)}") for size, each in evidence]
    if examples := model.provenance.examples:
        facts.insert(0, ("Training", f"{examples}."))
    return facts + [(f"Caution at {size}", fit.note) for size, fit in fits if fit.note]


def _verdicts(evidence: Evidence) -> str:
    total = evidence.over + evidence.well + evidence.under
    images = f" on {counted(evidence.images, 'image')}" if evidence.images else ""
    derived = f", {evidence.derived:,} of them derived from ground truth" if evidence.derived else ""
    return (
        f"{counted(total, 'verdict')}{images} "
        f"({evidence.over:,} over, {evidence.well:,} well, {evidence.under:,} under){derived}."
    )


def _agreement(evidence: Evidence) -> str:
    held = evidence.held_out
    if held is None:
        return "They are too few to test the fit on any that it has not seen."
    low, high = held.interval
    return (
        f"With {held.split} held out, the fit agrees with {held.agreement:.0%} of {held.count:,} "
        f"{'unguided ' * (held.counted == 'unguided')}verdicts (95% interval {low:.0%} to {high:.0%}); "
        f"k alone agrees with {held.baseline:.0%}."
    )
