import numpy as np
import pytest

from segstudio.core.setups import Setup
from segstudio.core.tiles import tile_grid
from segstudio.core.verdicts import ORDERED, ImageRef, Origin, Tile, VerdictRecord
from segstudio.core.working_size import NATIVE

GRID = tile_grid((720, 960))


@pytest.fixture(scope="session")
def simulate():
    """Verdicts of an observer who says well where `score` of a step, plus logistic noise, is within ±1.5."""

    def verdicts(
        count,
        score=lambda k, uw, **_: 1.5 * np.log(k / 100) - 6 * (uw - 0.4),
        noise=1.0,
        images=10,
        seed=0,
        setup=None,
        size=NATIVE,
        origin=Origin.RANDOM,
        **image_fields,
    ):
        rng, setup, records = np.random.default_rng(seed), setup or Setup(), []
        for index in range(count):
            parameters = {"k": 10 ** rng.uniform(0, 4)}
            for each in setup.segmenter.parameters:
                parameters[each.name] = np.exp(rng.uniform(np.log(each.low), np.log(each.high)))
            features = {
                "uw": rng.uniform(0, 0.8),
                "contrast": 2 ** rng.uniform(1, 6),
                "noise": rng.uniform(1, 5),
            }
            felt = score(**parameters, **features) + noise * rng.logistic()
            row, col = (int(place) for place in rng.integers(6, size=2))
            tile = None
            if images:
                image = ImageRef(f"digest {index % images}", name="/home/someone/a.png", **image_fields)
                tile = Tile(image, size, GRID.rect(row, col), row, col)
            verdict = ORDERED[np.searchsorted([-1.5, 1.5], felt)]
            records.append(
                VerdictRecord(verdict, parameters, features, setup, size, tile, "a", origin, index)
            )
        return records

    return verdicts
