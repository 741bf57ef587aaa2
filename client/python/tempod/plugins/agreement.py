"""Decisions that all ranks share, through torch.distributed's store.

A collective would hang on a rank that has no tempod. Here each decision is one key, written once
by compare-and-set: by rank 0 once all have voted, or by any rank that fails or times out. A rank
that comes later reads the same outcome.
"""

import json
import time
from collections.abc import Callable
from typing import Any

from torch._C._distributed_c10d import Store

from tempod.plugins.decline import UnsupportedError
from tempod.plugins.folder_store import FolderStore

_POLL_S = 0.02


def first_proposal(store: Store | FolderStore, key: str, proposal: Any) -> Any:
    """The first proposal that any rank made for this key."""
    return json.loads(store.compare_set(key, "", json.dumps(proposal)))


class Agreement:
    def __init__(self, store: Store, rank: int, ranks: int, timeout_s: float) -> None:
        self._store = store
        self._rank = rank
        self._ranks = ranks
        self._timeout_s = timeout_s

    def reject(self, topic: str, problem: UnsupportedError) -> None:
        """Fails the decision on every rank. Call it instead of `decide`."""
        cause = f"rank {self._rank}: {problem.cause}"
        first_proposal(self._store, topic, {"problem": [cause, problem.fix]})

    def decide(self, topic: str, vote: Any, combine: Callable[[list[Any]], Any]) -> Any:
        """Returns what rank 0's `combine` makes of all votes, or raises the same problem on all."""
        votes = [f"{topic}/{rank}" for rank in range(self._ranks)]
        self._store.set(votes[self._rank], json.dumps(vote))
        deadline = time.monotonic() + self._timeout_s
        # Store.wait would log a C++ stack at its deadline, and block the engine's other users.
        while not self._store.check([topic]):
            try:
                if self._rank == 0 and self._store.check(votes):
                    result = combine([json.loads(self._store.get(key)) for key in votes])
                    first_proposal(self._store, topic, {"result": result})
                elif time.monotonic() > deadline:
                    raise self._timeout_error(votes)
                else:
                    time.sleep(_POLL_S)
            except UnsupportedError as problem:
                first_proposal(self._store, topic, {"problem": [problem.cause, problem.fix]})
        outcome = json.loads(self._store.get(topic))
        if "problem" in outcome:
            raise UnsupportedError(*outcome["problem"])
        return outcome["result"]

    def _timeout_error(self, votes: list[str]) -> UnsupportedError:
        absent = [rank for rank, key in enumerate(votes) if not self._store.check([key])] or [0]
        others = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
        return UnsupportedError(
            f"rank {absent[0]}{others} did not answer within {self._timeout_s:g} s",
            "install tempod and set TEMPOD on every node, or raise TEMPOD_START_TIMEOUT",
        )
