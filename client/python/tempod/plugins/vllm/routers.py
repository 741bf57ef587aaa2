"""One launch of tempod's kernel in place of vLLM's, which both maps ids and records their load."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

from torch import Tensor
from vllm.v1.worker.ubatching import dbo_current_ubatch_id

from tempod.plugins.session import Session
from tempod.plugins.vllm.served_model import RouterInput, ServedModel


class _Weights:
    """A router's weights, from when it has computed them until it maps their ids, just after."""

    def __init__(self, router: Any) -> None:
        self._compute: Callable[..., tuple[Tensor, Tensor]] = router._compute_routing
        self._latest: Tensor | None = None

    def compute_routing(self, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        self._latest, ids = self._compute(*args, **kwargs)
        return self._latest, ids

    def take(self) -> Tensor | None:
        latest, self._latest = self._latest, None
        return latest


def replace_mappers(session: Session, served: ServedModel, undo: ExitStack) -> None:
    # Gathered batches have their padding in between, where no count of rows can describe it.
    padded_at_end = served.router_input is not RouterInput.ALL
    for row, layer in enumerate(served.layers):
        router, weights = layer.router, None
        if session.same_step:
            weights = _Weights(router)
            undo.enter_context(
                mock.patch.object(router, "_compute_routing", weights.compute_routing)
            )
        mapper = _mapper(session, row, router, padded_at_end, weights)
        undo.enter_context(mock.patch.object(router, "_apply_eplb_mapping", mapper))


def _mapper(
    session: Session, row: int, router: Any, padded_at_end: bool, weights: _Weights | None
) -> Callable[[Tensor], Tensor]:
    state = router.eplb_state
    original: Callable[[Tensor], Tensor] = router._apply_eplb_mapping

    def apply_eplb_mapping(topk_ids: Tensor) -> Tensor:
        # Each micro-batch has a thread, but vLLM runs one at a time, as the client requires.
        micro_batch = dbo_current_ubatch_id()
        slots = session.route(
            row,
            topk_ids,
            micro_batch=micro_batch,
            valid_tokens=state.num_unpadded_tokens_tensors[micro_batch] if padded_at_end else None,
            weights=None if weights is None else weights.take(),
            slot_counts=state.expert_load_view,
            slot_counts_on=state.should_record_tensor,
        )
        return original(topk_ids) if slots is None else slots

    return apply_eplb_mapping
