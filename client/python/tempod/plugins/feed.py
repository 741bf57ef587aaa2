"""Hands one placement to all ranks at a rebalance, or none to any.

Rank 0 keeps its latest placement in the store. The first rank to reach a rebalance copies it to
that rebalance's key, so all get the same one with no waiting and no collective.
"""

import itertools
import json
from typing import Any

from torch import Tensor
from torch._C._distributed_c10d import Store

from tempod.errors import TempodError
from tempod.plugins.agreement import first_proposal
from tempod.plugins.decline import log
from tempod.plugins.engine import Engine
from tempod.plugins.folder_store import FolderStore

# Ranks exchange weights in each rebalance, so none can be this many behind.
_KEPT_ANSWERS = 8


class PlacementFeed:
    def __init__(
        self, store: Store | FolderStore, rank: int, engine: Engine, max_moves: int | None
    ) -> None:
        self._store = store
        self._is_rank_0 = rank == 0
        self._shape = (engine.layers, engine.slots)
        self._experts = engine.experts
        self._moe_layers = sorted(engine.placements)
        self._max_moves = max_moves
        self._rebalances = itertools.count()
        self._last_logged = ""

    def publish(self, rows: Any) -> None:
        """Refuses all but a full placement: an engine would lose an expert that is left out."""
        layers, slots = self._shape
        if not isinstance(rows, list) or len(rows) != layers:
            raise TempodError(f"the placement does not have {layers} layers")
        kept = [rows[layer] for layer in self._moe_layers]
        for layer, row in zip(self._moe_layers, kept, strict=True):
            whole = isinstance(row, list) and set(map(type, row)) == {int}
            if not whole or len(row) != slots or set(row) != set(range(self._experts)):
                raise TempodError(
                    f"layer {layer} does not fill {slots} slots with all {self._experts} experts"
                )
        self._store.set("latest", json.dumps({"rows": kept}))

    def withdraw(self, reason: str) -> None:
        self._store.set("latest", json.dumps({"reason": reason}))

    def take(self, current: Tensor) -> Tensor | None:
        number = next(self._rebalances)
        latest = first_proposal(self._store, "latest", {"reason": "the first is still being made"})
        answer = first_proposal(self._store, f"rebalance/{number}", latest)
        if self._is_rank_0 and number >= _KEPT_ANSWERS:
            self._store.delete_key(f"rebalance/{number - _KEPT_ANSWERS}")

        # All ranks have the same `current`, so they also agree on what follows.
        if tuple(current.shape) != self._shape or bool((current[self._moe_layers] < 0).any()):
            answer = {"reason": "the engine has changed its ranks or slots"}
        if "rows" not in answer:
            self._log_change(
                f"tempod has no placement, so the engine makes its own: {answer['reason']}"
            )
            return None
        self._log_change("the engine now rebalances to tempod's placements")
        placement = current.clone()
        placement[self._moe_layers] = current.new_tensor(answer["rows"])
        # It may predate the last rebalance, and then be too far from where the weights are.
        if self._max_moves is not None and int((placement != current).sum()) > self._max_moves:
            return current.clone()
        return placement

    def _log_change(self, line: str) -> None:
        if self._is_rank_0 and line != self._last_logged:
            self._last_logged = line
            log.warning("%s", line)
