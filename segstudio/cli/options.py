"""Options that several commands have."""

from typing import Annotated

import typer

Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace a file that you changed or segstudio did not make.")
]
