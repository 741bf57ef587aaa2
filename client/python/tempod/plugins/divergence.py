"""Launch modes in which ranks with the same tokens may pick different experts.

The start-up comparison only catches ranks that always differ. These modes may differ at one batch
size alone, so they rule out same-step dispatch. Each reason is shown, in at most 127 characters.
"""

from collections.abc import Mapping
from typing import Any

from torch._inductor import config

CONTEXT_PARALLELISM = "with context parallelism, ranks' copies of a token can come to differ"

_TUNING = (
    "max_autotune",
    "max_autotune_gemm",
    "max_autotune_pointwise",
    "coordinate_descent_tuning",
)


def per_rank_tuning(option: str) -> str:
    return f"with {option}, each rank tunes its own kernels, so their routers can differ"


def inductor_tuning(overrides: Mapping[str, Any]) -> str | None:
    """Both engines compile some routers, whether or not they compile the model."""
    option = next((name for name in _TUNING if overrides.get(name, getattr(config, name))), None)
    return option and per_rank_tuning(f"Inductor's {option}")
