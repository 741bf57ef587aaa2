"""Replacements for the three functions through which SGLang maps experts to slots.

None is told its layer, so the plugin attaches a RouteContext to the `info` that they all get.
Without one, SGLang's own function runs. torch.compile traces all of this.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tempod.plugins.session import Session


@dataclass
class RouteContext:
    session: Session
    layer: int
    micro_batch: int
    valid_tokens: Tensor | None
    weights: Tensor | None = None


def attach(info: Any, context: RouteContext | None) -> None:
    info.tempod_context = context


def capture_weights(
    original: Callable[..., Any],
    topk_ids: Tensor,
    topk_weights: Tensor,
    topk_config: Any,
    router_logits: Tensor | None,
    layer_id: int,
    num_token_non_padded: Tensor | None = None,
    expert_location_dispatch_info: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Around the mappers' one caller that has weights. The other, a hash router, cannot diverge."""
    info = expert_location_dispatch_info
    context: RouteContext | None = getattr(info, "tempod_context", None)
    if context is not None and context.session.same_step:
        context.weights = topk_weights
    inputs = (topk_ids, topk_weights, topk_config, router_logits, layer_id, num_token_non_padded)
    return original(*inputs, info, *args, **kwargs)


def _route(
    info: Any,
    ids: Tensor,
    valid_tokens: Tensor | None,
    slot_counts: Tensor | None = None,
    mask_padding: bool = False,
) -> Tensor | None:
    context: RouteContext | None = getattr(info, "tempod_context", None)
    if context is None:
        return None
    if valid_tokens is None:
        valid_tokens = context.valid_tokens
    if valid_tokens is not None and valid_tokens.dtype != torch.int32:
        valid_tokens = valid_tokens.int()
    weights, context.weights = context.weights, None
    if weights is not None and weights.shape != ids.shape:
        weights = weights[:, : ids.shape[1]]  # fused shared experts come last, and are not mapped
    slots = context.session.route(
        context.layer,
        ids,
        micro_batch=context.micro_batch,
        valid_tokens=valid_tokens,
        mask_padding=mask_padding,
        weights=weights,
        slot_counts=slot_counts,
    )
    if slots is None:
        attach(info, None)  # the engine's mappers call each other, and must not come back here
    return slots


def map_ids(
    original: Callable[..., Tensor], topk_ids: Tensor, info: Any, log2phy_prob: Tensor | None = None
) -> Tensor:
    slots = _route(info, topk_ids, None)
    return original(topk_ids, info, log2phy_prob) if slots is None else slots


def map_and_record(
    original: Callable[..., Tensor | None],
    topk_ids: Tensor,
    info: Any,
    load_buffer: Tensor,
    num_token_non_padded: Tensor | None,
) -> Tensor | None:
    """One launch, for `dynamic` too. On None, the engine maps and then records by itself."""
    if getattr(info, "tempod_context", None) is None:
        return original(topk_ids, info, load_buffer, num_token_non_padded)
    if load_buffer.shape != (info.num_physical_experts,):  # the recorder has no current layer
        return None
    return _route(info, topk_ids, num_token_non_padded, load_buffer)


def map_and_mask(
    original: Callable[..., Tensor],
    topk_ids: Tensor,
    expert_location_dispatch_info: Any,
    num_token_non_padded: Tensor | None,
    cast_to_int64: bool = False,
) -> Tensor:
    """One launch, as the original is once it is compiled."""
    info = expert_location_dispatch_info
    slots = _route(info, topk_ids, num_token_non_padded, None, num_token_non_padded is not None)
    if slots is None:
        return original(topk_ids, info, num_token_non_padded, cast_to_int64)
    return slots.long() if cast_to_int64 else slots
