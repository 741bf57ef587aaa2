"""One launch of tempod's kernel in place of vLLM's, which both maps ids and records their load."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

from torch import Tensor
from vllm.v1.worker.ubatching import dbo_current_ubatch_id

from tempod.plugins.session import Session
from tempod.plugins.vllm.target import Target, Tokens


def replace_mappers(session: Session, target: Target, undo: ExitStack) -> None:
    # Gathered batches have their padding in between, where no count of rows can describe it.
    padded_at_end = target.tokens is not Tokens.ALL
    for row, layer in enumerate(target.layers):
        mapper = _mapper(session, row, layer.router, padded_at_end)
        undo.enter_context(mock.patch.object(layer.router, "_apply_eplb_mapping", mapper))


def _mapper(
    session: Session, row: int, router: Any, padded_at_end: bool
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
            slot_counts=state.expert_load_view,
            slot_counts_on=state.should_record_tensor,
        )
        return original(topk_ids) if slots is None else slots

    return apply_eplb_mapping
