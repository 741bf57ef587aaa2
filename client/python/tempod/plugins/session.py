"""A client inside a serving engine: it numbers the steps, and logs the errors that do no harm."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tempod._batch import weights_fit
from tempod.client import Client
from tempod.errors import BadArgumentError, TempodError
from tempod.plugins.decline import log
from tempod.plugins.feed import PlacementFeed
from tempod.plugins.placer import Placer


class Session:
    """Expert-parallel ranks run their passes in lockstep, so each can count the steps by itself.

    Wrap every pass that the whole group runs, on idle ranks too: `with session.step(tokens):`.
    """

    def __init__(
        self,
        client: Client,
        *,
        same_tokens: bool,
        exchanges: bool,
        same_step: bool = False,
        feed: PlacementFeed | None = None,
        placer: Placer | None = None,
    ) -> None:
        self.client = client
        self.same_step = same_step  # whether the group can use it, and so compares routers' weights
        self._begin_step, self._end_step = client._step_calls()
        self._same_tokens = same_tokens
        self._exchanges = exchanges
        self._feed = feed
        self._placer = placer
        self._on_gpu = client.device.type == "cuda"
        self._steps = 0
        self._group_tokens = 0
        self._depth = 0
        self._open = False
        self._reported: set[str] = set()

    def step(self, group_tokens: int = 0) -> "Session":
        """`group_tokens` must be the same on all ranks: all sources' tokens, or 0 if unknown."""
        self._group_tokens = group_tokens
        return self

    def idle_step(self, group_tokens: int = 0) -> None:
        """Call it before a dummy pass that stands in for a step. The pass then counts nothing."""
        with self.step(group_tokens):
            pass

    def __enter__(self) -> None:
        # A pass inside another belongs to the same step, and a capture is no step at all.
        if self._depth == 0 and not (self._on_gpu and torch.cuda.is_current_stream_capturing()):
            self._steps += 1
            try:
                self._begin_step(self._steps, self._group_tokens)
                self._open = True
            except TempodError as error:
                if self._exchanges:  # the others have moved on to picks that this rank lacks
                    raise
                self._report("begin a step, so it keeps its last tables", error)
        self._depth += 1

    def __exit__(self, failure: object, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0 and self._open:
            self._open = False
            if failure is None:  # else the next step discards this one's partial counts
                try:
                    self._end_step()
                except TempodError as error:
                    self._report("end a step, so its counts are lost", error)

    def route(
        self,
        layer: int,
        ids: Tensor,
        *,
        micro_batch: int = 0,
        valid_tokens: Tensor | None = None,
        mask_padding: bool = False,
        weights: Tensor | None = None,
        slot_counts: Tensor | None = None,
        slot_counts_on: Tensor | None = None,
    ) -> Tensor | None:
        """None means that the engine's own mapper must take this call."""
        # Weights only add to the check of the ids, so an odd router's must not stop the engine.
        if weights is not None and not (self.same_step and weights_fit(weights, ids)):
            weights = None
        try:
            return self.client.route(
                layer,
                ids,
                micro_batch=micro_batch,
                valid_tokens=valid_tokens,
                mask_padding=mask_padding,
                weights=weights,
                slot_counts=slot_counts,
                slot_counts_on=slot_counts_on,
            )
        except BadArgumentError as error:
            if self._same_tokens:  # one rank falling back alone would corrupt the output
                raise
            self._report("route a batch, so the engine does", error)
            return None

    def set_placement(self, layer: int, phy2log: Tensor | Sequence[int]) -> None:
        """Never catch its errors: captured routes would go on sending tokens to the old slots."""
        self.client.set_placement(layer, phy2log)

    def next_placement(self, current: Tensor) -> Tensor | None:
        """tempod's [layers, slots] placement for this rebalance, or None to use the engine's.

        Call it once for each rebalance on every rank, from any thread. All get the same answer.
        """
        return self._feed.take(current) if self._feed is not None else None

    def close(self) -> None:
        if self._placer is not None:
            self._placer.stop()
        self.client.close()

    def _report(self, doing: str, error: TempodError) -> None:
        if doing not in self._reported:
            self._reported.add(doing)
            log.warning("tempod could not %s (said once): %s", doing, error)
