"""Segmenting many files: on this machine's cores or on a Dask cluster, and resumably."""

from segstudio.core.batch.recipe import Recipe
from segstudio.core.batch.run import Summary, run_batch

__all__ = ["Recipe", "Summary", "run_batch"]
