"""Trained weights as bytes, for a project or a model file."""

import base64
import hashlib
import io
import re
import zipfile
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic_core import core_schema

from segstudio.core._support.errors import SegstudioError
from segstudio.core.segmenters.merge.cues import INPUT_CHANNELS
from segstudio.core.segmenters.merge.network import LAYERS, OUTPUTS, Weights

EMBED = {"embed": True}
"""The serialisation context that writes a network's bytes, and not only its digest."""

_MOST_BYTES = 2**22


@dataclass(frozen=True)
class Network:
    """Weights in half precision, known by their SHA-256. Without `data` it only names them.

    Beside the layers they have `axes`, (planes, bands), which turn an image's bands into colour planes.
    """

    digest: str
    data: bytes | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, weights: Weights) -> Self:
        names = ["axes", *(f"{layer}.{part}" for layer in LAYERS for part in ("filters", "bias"))]
        arrays: dict[str, Any] = {name: weights[name].astype(np.float16) for name in names}
        np.savez(file := io.BytesIO(), **arrays)
        return cls.from_bytes(file.getvalue())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        network = cls(hashlib.sha256(data).hexdigest(), data)
        _ = network.weights  # Damage shows now, not in the middle of a batch.
        return network

    @cached_property
    def weights(self) -> Weights:
        if self.data is None:
            raise SegstudioError("The weights of this learned segmenter are missing: train it again.")
        try:
            with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES:
                    raise ValueError
            with np.load(io.BytesIO(self.data), allow_pickle=False) as arrays:
                weights = {
                    name: arrays[name].astype(np.float32, order="C", casting="safe") for name in arrays
                }
            if _fit_together(weights):
                return weights
        except Exception:  # zipfile, zlib and NumPy each have errors of their own.
            pass
        raise SegstudioError("The network's weights are damaged.")

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        def read(value: object) -> Network:
            if isinstance(value, Network):
                return value
            if not isinstance(value, str):
                raise ValueError("a network is text")
            return (
                cls(value) if re.fullmatch("[0-9a-f]{64}", value) else cls.from_bytes(base64.b64decode(value))
            )

        def write(network: Network, info: core_schema.SerializationInfo) -> object:
            if network.data and (info.mode != "json" or info.context == EMBED):
                return base64.b64encode(network.data).decode()
            return network.digest

        return core_schema.no_info_plain_validator_function(
            read,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(write, info_arg=True),
        )


def _fit_together(weights: Weights) -> bool:
    planes, bands = weights["axes"].shape
    widths = {"inputs": INPUT_CHANNELS + planes - 3} | {name: len(weights[f"{name}.bias"]) for name in LAYERS}
    return (
        planes >= 3
        and bands >= 1
        and widths["outputs"] == OUTPUTS
        and all(np.isfinite(array).all() for array in weights.values())
        and all(
            weights[f"{name}.filters"].shape == (widths[name], widths[source], 9)
            and weights[f"{name}.bias"].ndim == 1
            and widths[name] in range(1, 257)
            for name, layer in LAYERS.items()
            for source in layer.sources
        )
    )
