"""A trainer that answers at once, for whatever needs new weights to arrive but not to be good."""

import zlib
from functools import partial

from segstudio.core.learning.network.training import Trained
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.learned.segmenter import LearnedSegmenter
from segstudio.core.segmenters.merge.colour import RGB_AXES
from segstudio.core.segmenters.merge.segmenter import shipped_weights


def trained_on(plan) -> Trained:
    """The shipped weights, with a trace of which examples there were."""
    weights = {**shipped_weights(), "axes": RGB_AXES}
    for name, byte in zip(
        ("outputs.bias", "down0.bias"), zlib.crc32(plan.digest.encode()).to_bytes(4), strict=False
    ):
        weights[name] = weights[name] + byte / 2000
    return Trained(LearnedSegmenter(network=Network.of(weights)), steps=1)


class StandInTrainer:
    """Put it in `Session.trainer`."""

    seconds = 0.02

    def __init__(self, loop, listener) -> None:
        self.plans, self.listener, self._loop, self._current = [], listener, loop, None

    def start(self) -> None:
        """There is nothing to load."""

    def train(self, plan) -> None:
        self.plans.append(plan)
        self._current = plan
        self._loop.call_later(self.seconds, partial(self._answer, plan))

    def stop(self) -> None:
        self._current = None

    close = stop

    def _answer(self, plan) -> None:
        if plan is self._current:
            self.listener.result(trained_on(plan))
            self.listener.ended("")
