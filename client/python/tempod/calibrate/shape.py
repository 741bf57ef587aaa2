"""What an expert is, and how a rank's tokens lie in memory."""

from dataclasses import dataclass
from typing import Literal

from .errors import CalibrationError

# masked (decode): a buffer of fixed size for each slot, with the counts on the device.
# contiguous (prefill): the slots' tokens one after another.
Layout = Literal["masked", "contiguous"]
LAYOUTS: tuple[Layout, ...] = ("masked", "contiguous")

BYTES_PER_WEIGHT = {"fp32": 4, "bf16": 2, "fp16": 2, "fp8": 1, "int8": 1, "fp4": 0.5, "int4": 0.5}
MAX_WIDTH = 1 << 17


@dataclass(frozen=True)
class Shape:
    """An expert computes down(silu(gate(x)) * up(x)); x is `hidden` wide, and gate(x) `ffn`."""

    hidden: int
    ffn: int
    dtype: str

    def __post_init__(self) -> None:
        if not (0 < self.hidden <= MAX_WIDTH and 0 < self.ffn <= MAX_WIDTH):
            raise CalibrationError(
                f"hidden and ffn must be from 1 to {MAX_WIDTH}, not {self.hidden} and {self.ffn}"
            )
        if self.dtype not in BYTES_PER_WEIGHT:
            raise CalibrationError(
                f"unknown data type {self.dtype!r}; use one of {', '.join(BYTES_PER_WEIGHT)}"
            )

    @property
    def expert_bytes(self) -> float:
        return 3 * self.hidden * self.ffn * BYTES_PER_WEIGHT[self.dtype]
