"""The group that the timed rank belongs to. Engines choose a kernel and its tile by it."""

from dataclasses import dataclass

from .errors import CalibrationError

DEFAULT_REDUNDANT_EXPERTS = 32


@dataclass(frozen=True)
class Deployment:
    ranks: int = 8
    slots_per_rank: int = 40
    top_k: int = 8

    def __str__(self) -> str:
        return f"{self.ranks} ranks of {self.slots_per_rank} slots, top-{self.top_k}"

    def batch_tokens(self, picks_per_rank: float) -> int:
        """The tokens of the batch that gives each rank so many picks."""
        return max(1, round(picks_per_rank * self.ranks / self.top_k))


def slots_per_rank(ranks: int, slots: int | None, experts: int | None) -> int | None:
    """None if neither the slots nor the experts are known."""
    if slots is None:
        return None if experts is None else -(-(experts + DEFAULT_REDUNDANT_EXPERTS) // ranks)
    if slots % ranks or slots < (experts or 0):
        raise CalibrationError(
            f"--slots is {slots}; it must hold every expert, and be a multiple of --ranks ({ranks})"
        )
    return slots // ranks
