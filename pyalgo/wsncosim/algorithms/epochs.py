"""The period of an algorithm that works epoch by epoch: it is kept, or the run is refused."""

import math
from decimal import ROUND_CEILING, Context

from wsncosim.algorithms.interface import Study
from wsncosim.errors import InputError
from wsncosim.runtime.node import Node

#: A period is refused after this many late epochs in a row: if none ever fitted, and otherwise.
_NEVER_FITTED, _LATE = 3, 20
#: Two clocks drift apart by at most this share of the time, which is no overrun.
_DRIFT = 0.002


class Epochs:
    """One node's timer, on its own clock. Epoch 0 begins when it is made, or at ``start_s``.

    An epoch that overruns, say for a repair of the tree, makes the next ones late until they have
    caught up. If they do not, ``InputError`` names the shortest ``epoch_s`` (seconds) that fits.

    >>> import wsncosim
    >>> async def agent(node):
    ...     epochs = Epochs(node, epoch_s=10)
    ...     for epoch in range(3):
    ...         await epochs.until(epoch)
    ...         await node.sleep(12)
    ...     await epochs.finish(3)
    >>> pair = {"network": {"nodes": 2}, "radio": {"backend": "ideal"}}
    >>> wsncosim.run(pair, agent=agent)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    wsncosim.errors.InputError: ... The shortest period that fits is algorithm.epoch_s = 12.
    """

    def __init__(self, node: Node, epoch_s: float, start_s: float | None = None) -> None:
        self._node, self._epoch_s = node, epoch_s
        self._needed_s = 0.0
        #: By how much each epoch was late, since the last that was not.
        self._lags: list[float] = []
        self._unfit = False
        self.restart()
        self._start = node.now if start_s is None else start_s

    def restart(self) -> None:
        """Count epochs from now, after work that is done once, such as learning."""
        self._unfit = self._falls_behind(ended=True)
        self._start, self._epoch, self._gap, self._lags = self._node.now, 0, 0, []
        self._woke: float | None = None
        self._fitted = False

    async def until(self, epoch: int, *, refuse: bool = True) -> None:
        """Sleep, with the radio off, until an epoch begins.

        Without ``refuse``, a period that is too short is left to a later call to refuse.
        """
        node, due, gap = self._node, self._start + epoch * self._epoch_s, epoch - self._epoch
        now = node.now
        if self._woke is not None:
            took_s = (now - self._woke) / max(gap, self._gap, 1)
            self._fitted = self._fitted or took_s <= self._epoch_s
            if now > due:
                self._lags.append(now - due)
                self._needed_s = max(self._needed_s, took_s)
            elif self._lags:
                self._lags = []
            if refuse and (self._lags or self._unfit):
                self._check(ended=False)
        await node.sleep_until(due, radio_off=True)
        self._woke, self._epoch, self._gap = max(now, due), epoch, gap

    def resume(self, span: int) -> int:
        """Return the first epoch still to come, if every ``span`` epochs have one service call.

        That is 0, but after a brown-out.
        """
        calls = math.ceil((self._node.now - self._start) / self._epoch_s / span)
        self._node.skip_calls(calls)
        return calls * span

    async def sense(self, epochs: range) -> None:
        """Take a reading in each of some epochs, and so wait for the last."""
        if len(epochs) > 1:
            await self._node.sense(len(epochs) - 1)
        await self.until(epochs[-1])
        await self._node.sense()

    async def finish(self, epochs: int) -> None:
        """Sleep until ``epochs`` epochs, the whole run, are over."""
        await self.until(epochs)
        self._check(ended=True)

    def _falls_behind(self, ended: bool) -> bool:
        if self._unfit or not (lags := self._lags):
            return self._unfit
        if not self._fitted:
            return ended or len(lags) >= _NEVER_FITTED
        growth = lags[-1] - lags[(len(lags) - 1) // 2]
        lasting = len(lags) >= _LATE or (ended and lags[-1] > self._epoch_s * max(self._gap, 1))
        return lasting and growth > _DRIFT * self._epoch_s * self._gap * len(lags)

    def _check(self, ended: bool) -> None:
        # The root's calls end last, so it speaks for all that have a route to it.
        if (self._node.is_root or self._node.depth is None) and self._falls_behind(ended):
            fits = Context(3, ROUND_CEILING).create_decimal(f"{self._needed_s:.9g}")
            mote = self._node._world.network.platform
            raise InputError(
                f"With the computing and sensing of {mote.name if mote else ''}: "
                * bool(mote)
                + f"The epochs take longer than their period of {self._epoch_s:g} s, and do not "
                f"catch up. The shortest period that fits is algorithm.epoch_s = {float(fits):g}."
            )


def due(study: Study, planned: int, completed: int, start_s: float = 0.0) -> int:
    """Return how many of the ``planned`` epochs, from ``start_s`` on, count after a run.

    Only the scenario's ``stop`` makes them fewer: those ``completed`` when it stopped the agents
    or, if none was left to stop, those that had begun.
    """
    if (study.traces.table("nodes")["status"] == "stopped").any():
        planned = min(planned, completed)
    if (stop_s := study.scenario.stop.at_s) is not None:
        planned = min(planned, max(math.ceil((stop_s - start_s) / study.params.epoch_s), 0))
    return planned
