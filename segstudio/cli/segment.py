"""segstudio segment: label maps for files and folders."""

import os
import re
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from segstudio.cli.options import Overwrite, PixelSize, Stack
from segstudio.cli.progress import progress_bar
from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.io.write.formats import FORMATS

if TYPE_CHECKING:
    from segstudio.core.model.file import Model

_FORMAT_HELP = "; ".join(f"{name}: {each.description}" for name, each in FORMATS.items())
_INTERRUPTED = 130


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def segment(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, stacks, videos, folders.")],
    output: Annotated[Path, _option("DIR", "The folder for the outputs.", "--output", "-o")],
    model: Annotated[Path | None, _option("FILE", "Let this model choose k.")] = None,
    k: Annotated[float | None, _option("K", "One k, from 1 (fine) to 10000 (coarse).", "--k", "-k")] = None,
    target_scale: Annotated[
        str | None, _option("SIDE", "Aim at regions of this mean side: pixels (40) or a length (2.5km).")
    ] = None,
    segmenter: Annotated[str | None, _option("NAME", "graph (for --k), merge, edges or slic.")] = None,
    working_size: Annotated[
        str | None, _option("SIZE", "native, a long side (640) or a pixel (30m).")
    ] = None,
    formats: Annotated[
        list[str] | None, _option("F,F", f"One or more; tif by default. {_FORMAT_HELP}.", "--format")
    ] = None,
    simplify: Annotated[
        float | None,
        _option("PIXELS", "Straighten polygons' borders by up to this much; 1 removes the staircases."),
    ] = None,
    min_size: Annotated[
        int | None, _option("PIXELS", "Smaller regions join a neighbour. With --k and graph, 5 by default.")
    ] = None,
    sigma: Annotated[float | None, _option("PIXELS", "Blur before comparing.")] = None,
    compactness: Annotated[float | None, _option("C", "How square slic's regions are.")] = None,
    bands: Annotated[str | None, _option("1,2,4", "The bands to use, counted from 1.")] = None,
    weights: Annotated[str | None, _option("1,1,0.5", "A weight for each band in use.")] = None,
    intensities: Annotated[
        str | None, _option("LOW,HIGH", "The intensity range of data that is not 8-bit.", "--range")
    ] = None,
    pixel_size: PixelSize = None,
    stack: Stack = None,
    mask: Annotated[
        Path | None, _option("PATH", "Work inside an image, outlines, or a folder of masks.")
    ] = None,
    area: Annotated[str | None, _option("X,Y,W,H", "Work inside this rectangle of pixels.")] = None,
    min_intensity: Annotated[float | None, _option("VALUE", "Set darker regions to 0.")] = None,
    max_intensity: Annotated[float | None, _option("VALUE", "Set brighter regions to 0.")] = None,
    min_area: Annotated[int | None, _option("PIXELS", "Set smaller regions to 0.")] = None,
    max_area: Annotated[int | None, _option("PIXELS", "Set larger regions to 0.")] = None,
    least: Annotated[
        list[str] | None,
        _option("COLUMN=VALUE", "Set regions below this to 0, such as solidity=0.9.", "--min"),
    ] = None,
    most: Annotated[
        list[str] | None,
        _option("COLUMN=VALUE", "Set regions above this to 0, such as area_um2=200.", "--max"),
    ] = None,
    drop_border: Annotated[
        bool, typer.Option("--drop-border", help="Set regions at the image's border to 0.")
    ] = False,
    no_limits: Annotated[bool, typer.Option("--no-limits", help="Ignore the model's object limits.")] = False,
    overwrite: Overwrite = False,
    scheduler: Annotated[str | None, _option("ADDRESS", "Run on this Dask scheduler's workers.")] = None,
) -> None:
    """Segment images with a model, one k or a target scale.

    With none of the three, a starter model is used. Prints the files written; run again, it resumes.
    """
    if [model, k, target_scale].count(None) < 2:
        raise SegstudioError("Choose one of --model, --k and --target-scale.")
    from pydantic import ValidationError

    from segstudio.core.batch import Recipe, run_batch
    from segstudio.core.imaging.reading import Reading
    from segstudio.core.io.write.region_table import RegionFilter
    from segstudio.core.segmenters.registry import make_segmenter

    name = segmenter and segmenter.lower()
    settings = _given(min_size=min_size, sigma=sigma)
    use = parse_numbers("--bands", bands, whole=True)
    if use and min(use) < 1:
        raise SegstudioError("--bands counts from 1.")
    mapping = _given(
        use=use and [band - 1 for band in use],
        weights=parse_numbers("--weights", weights),
        range=parse_numbers("--range", intensities, count=2),
    )
    try:
        if k is None and target_scale is None:
            way: dict[str, Any] = {"model": _model(model, name, settings, mapping)}
        else:
            chosen = make_segmenter(name or "graph", **settings)
            way = {"k": k, "target_scale": target_scale, "segmenter": chosen, "bands": mapping}
        if no_limits and "model" in way:
            way["model"] = way["model"].keeping(RegionFilter())
        fields = _given(
            parameters=_given(compactness=compactness),
            working_size=working_size,
            formats=formats and ",".join(formats).split(","),
            mask=mask,
            area=parse_numbers("--area", area, count=4, whole=True),
            keep=RegionFilter(
                min_intensity=min_intensity,
                max_intensity=max_intensity,
                min_area=min_area,
                max_area=max_area,
                drop_border=drop_border,
            ).with_typed(least or [], most or []),
            simplify=simplify,
            reading=Reading.parse(pixel_size, stack),
        )
        recipe = Recipe(**way, **fields)
    except ValidationError as error:
        raise SegstudioError(f"The options are not valid: {first_problem(error)}.") from error

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar("Segmenting") as progress:
            summary = run_batch(paths, output, recipe, progress, scheduler, overwrite=overwrite, report=_tell)
    except KeyboardInterrupt:
        _tell("Interrupted: run the same command again to resume.")
        raise typer.Exit(_INTERRUPTED) from None
    for path in summary.written:
        typer.echo(os.fsencode(path))
    done = len(summary.segmented) + len(summary.skipped)
    if done and recipe.model and model is None:
        name = recipe.model.setup.segmenter.name
        _tell(f"Used the {name} starter model, which was made from photographs: --model applies your own.")
    if done or len(summary.failures) > 1:
        _tell(str(summary))
    raise typer.Exit(1 if summary.failures else 0)


def _tell(sentence: str) -> None:
    print(sentence, file=sys.stderr)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def parse_numbers(
    option: str, text: str | None, count: int | None = None, whole: bool = False
) -> list[Any] | None:
    if text is None:
        return None
    try:
        numbers = [(int if whole else float)(part) for part in re.split(r"\s*,\s*|\s+", text.strip())]
    except ValueError:
        numbers = []
    if not numbers or len(numbers) != (count or len(numbers)):
        wanted = f"{count or 'some'} {'whole ' * whole}numbers"
        raise SegstudioError(f"{option} takes {wanted} with commas between them, not '{text}'.")
    return numbers


def _model(path: Path | None, name: str | None, settings: dict[str, Any], mapping: dict[str, Any]) -> "Model":
    """The user's model, whose settings are fixed but for the range, or a starter with the user's."""
    from segstudio.core.model.file import BEST_STARTER, load_model, starter_model, starter_names
    from segstudio.core.model.setups import Setup
    from segstudio.core.segmenters.registry import make_segmenter

    if path is None:
        if name and make_segmenter(name).name not in starter_names():
            raise SegstudioError(f"The {name} segmenter has no starter model: add --k or --target-scale.")
        model = starter_model(name or BEST_STARTER)
    else:
        model = load_model(path)
        if settings or mapping.keys() - {"range"} or name not in (None, model.setup.segmenter.name):
            raise SegstudioError(
                f"{path} fixes the segmenter, its settings and the bands: leave those options out."
            )
    stored = model.setup.model_dump()
    segmenter = make_segmenter(model.setup.segmenter, **settings)
    setup = Setup.model_validate(stored | {"segmenter": segmenter, "bands": stored["bands"] | mapping})
    return model.model_copy(update={"setup": setup})
