"""What the recorded rank did. Numbers differ where they can, so that swapped fields show."""

HELLO = {
    "group": "frozen",
    "launch": "launch-1",
    "rank": 3,
    "ranks": 4,
    "ranks_per_node": 8,
    "layers": 3,
    "experts": 5,
    "slots": 12,
    "micro_batches": 2,
    "baseline": 1,
    "hidden": 2048,
    "ffn": 768,
    "gpu": "NVIDIA H200",
    "dtype": "fp8",
    "kernel": "deepgemm",
    "engine": "An engine 1.2",
}
PLACEMENTS = [
    [0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1],
    [4, 3, 2, 1, 0, -1, 4, 3, 2, 1, 0, 4],
    [2, 0, 1, 2, 3, 4, 2, 0, 1, 2, 3, 4],
]
STEPS = 2
GROUP_TOKENS = 100
SIZE_CLASS = 5
# [micro_batches][layers][experts], in every step.
COUNTS = [
    [[9, 4, 3, 2, 1], [1, 2, 3, 4, 9], [2, 1, 9, 4, 3]],
    [[2, 1, 1, 1, 1], [1, 1, 0, 1, 3], [1, 0, 3, 1, 1]],
]
FLAT_COUNTS = [count for micro_batch in COUNTS for layer in micro_batch for count in layer]


def hash_of(words):
    value = 0xCBF29CE484222325
    for word in words:
        value = (value ^ word) * 0x9E3779B97F4A7C15 % 2**64
        value ^= value >> 32
    return value


def static_row(phy2log):
    """The epoch and the cuts of the `static` policy, where the first replica takes every token."""
    empty = phy2log.count(-1)
    epoch = hash_of(expert % 2**32 for expert in phy2log) | 1
    return epoch, [32768] * (len(phy2log) - empty) + [0] * empty


STATIC_ROWS = {(SIZE_CLASS, layer): static_row(row) for layer, row in enumerate(PLACEMENTS)}
