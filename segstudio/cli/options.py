"""Options that several commands have."""

from typing import Annotated

import typer

Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace a file that you changed or segstudio did not make.")
]
PixelSize = Annotated[
    str | None,
    typer.Option(
        metavar="LENGTH", help="For files that state none, such as 0.5um or 10m.", show_default=False
    ),
]
Stack = Annotated[
    str | None,
    typer.Option(metavar="bands|frames", help="What the planes of a plain stack are.", show_default=False),
]
