"""Triton kernels that tempod's is timed against. A program takes BLOCK ids, as in both engines."""

import triton
import triton.language as tl

BLOCK = 256


@triton.jit
def empty() -> None:
    pass


@triton.jit
def gather(
    ids: tl.tensor, slots: tl.tensor, slot_of: tl.tensor, total: tl.tensor, block: tl.constexpr
) -> None:
    at = block * tl.program_id(0) + tl.arange(0, block)
    expert = tl.load(ids + at, at < total, 0)
    tl.store(slots + at, tl.load(slot_of + expert), at < total)


@triton.jit
def gather_with_histogram(
    ids: tl.tensor,
    slots: tl.tensor,
    slot_of: tl.tensor,
    load: tl.tensor,
    valid_tokens: tl.tensor,
    total: tl.tensor,
    experts: tl.tensor,
    slot_count: tl.tensor,
    top_k: tl.constexpr,
    bins: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """SGLang's fused static path. Bin `slot_count` takes the ids that are not counted."""
    at = block * tl.program_id(0) + tl.arange(0, block)
    expert = tl.load(ids + at, at < total, -1)
    routed = (expert >= 0) & (expert < experts)
    slot = tl.where(routed, tl.load(slot_of + expert, routed, 0).to(tl.int32), expert)
    tl.store(slots + at, slot, at < total)
    counted = routed & (at // top_k < tl.load(valid_tokens))
    tally = tl.histogram(tl.where(counted, slot, slot_count), bins)
    every_bin = tl.arange(0, bins)
    tl.atomic_add(load + every_bin, tally, every_bin < slot_count)


@triton.jit
def hash_with_atomics(
    ids: tl.tensor,
    slots: tl.tensor,
    replica_counts: tl.tensor,
    replica_slots: tl.tensor,
    load: tl.tensor,
    recording: tl.tensor,
    valid_tokens: tl.tensor,
    total: tl.tensor,
    experts: tl.tensor,
    row_width: tl.tensor,
    top_k: tl.tensor,
    block: tl.constexpr,
) -> None:
    """vLLM's way: a hash of the token picks the replica, and each id is one global atomic."""
    at = block * tl.program_id(0) + tl.arange(0, block)
    expert = tl.load(ids + at, at < total, -1).to(tl.int64)
    routed = (expert >= 0) & (expert < experts)
    token = at // top_k
    replica = (token.to(tl.int64) * 0x9E3779B9 & 0xFFFFFFFF) % tl.load(
        replica_counts + expert, routed, 1
    )
    slot = tl.load(replica_slots + expert * row_width + replica, routed, -1)
    tl.store(slots + at, slot, at < total)
    counted = routed & (token < tl.load(valid_tokens) * tl.load(recording).to(tl.int32))
    tl.atomic_add(load + slot, 1, counted)
