"""`segstudio score`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from segstudio.cli.options import PixelSize, Stack
from segstudio.core.imaging.zero import Zero

_MAPS_A_TABLE = 5


def score(
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    labels: Annotated[
        list[Path], typer.Argument(metavar="LABELS...", help="Label maps: images, NPY or BSDS .mat files.")
    ],
    target_scale: Annotated[
        str | None, typer.Option(metavar="SIDE", help="Pixels (40) or a length (2.5km); Q_r needs it.")
    ] = None,
    truth: Annotated[
        list[Path] | None, typer.Option(metavar="T", help="A ground truth, or a folder with it. Repeatable.")
    ] = None,
    zero: Annotated[Zero, typer.Option(help="What 0 in a ground truth stands for.")] = Zero.BACKGROUND,
    rank_by: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Default: covering with a truth, qr with a target, otherwise q0."),
    ] = None,
    frame: Annotated[int | None, typer.Option(metavar="N", help="Of a stack or video, from 0.")] = None,
    pixel_size: PixelSize = None,
    stack: Stack = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list with an object a label map.")] = False,
) -> None:
    """Score and rank segmentations of an image, whichever tool made them."""
    from segstudio.core.imaging.lengths import scale_in_pixels
    from segstudio.core.io.read.images import read_image
    from segstudio.core.io.read.label_maps import read_regions
    from segstudio.core.io.read.truths import read_truths, truth_source
    from segstudio.core.metrics.scores import Scorer, rank, ranking_key

    picture = read_image(image, frame, pixel_size=pixel_size, stack=stack)
    scale = None if target_scale is None else scale_in_pixels(target_scale, picture.pixel_size)
    truths = (
        read_truths(truth_source(path, [image]), image, picture.shape, frame, zero) for path in truth or ()
    )
    scorer = Scorer(picture, [each for maps in truths for each in maps])
    names, scores = [], []
    for path in labels:
        for name, regions in read_regions(path, picture.shape, frame, picture.georeference).items():
            names.append(str(path.parent / name))
            scores.append(scorer(regions, scale))
    key = rank_by or ranking_key(scores)
    places = rank(scores, key)
    if as_json:
        objects = [
            {"labels": name, "target_scale": scale, **each, "ranked_by": key, "rank": place}
            for name, each, place in zip(names, scores, places, strict=True)
        ]
        typer.echo(json.dumps(objects, indent=2, allow_nan=False))
    else:
        if len({path.parent for path in labels}) == 1:
            names = [Path(name).name for name in names]
        _print_tables(names, scores, places, key, scale is not None)


def _print_tables(
    names: list[str],
    scores: Sequence[Mapping[str, float | None]],
    places: list[int | None],
    ranked_by: str,
    has_target: bool,
) -> None:
    from segstudio.core.metrics.score_info import SCORE_INFO, format_score

    asked_for = {
        "qr": has_target,
        "object_covering": any(s.get("object_covering") is not None for s in scores),
    }
    keys = [key for key in SCORE_INFO if asked_for.get(key, any(key in each for each in scores))]
    titles = ["", f"Rank by {SCORE_INFO[ranked_by].title}", *(SCORE_INFO[key].title for key in keys)]
    margin = max(map(len, titles))
    columns = [
        [name, str(place or "none"), *(format_score(each.get(key)) for key in keys)]
        for name, each, place in zip(names, scores, places, strict=True)
    ]
    columns = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    for start in range(0, len(columns), _MAPS_A_TABLE):
        for title, *cells in zip(titles, *columns[start : start + _MAPS_A_TABLE], strict=True):
            typer.echo("   ".join([title.ljust(margin), *cells]))
        typer.echo()
    for key in keys:
        typer.echo(f"{SCORE_INFO[key].title.ljust(margin)}   {SCORE_INFO[key].explanation}")
