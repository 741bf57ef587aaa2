"""Why ranks with the same tokens may come to pick different experts, in words for operators.

Probation finds ranks that always differ. These causes can wait for one batch size or kind of batch,
so such a group keeps tables from the start. A reason has at most 127 characters.
"""

from collections.abc import Mapping
from typing import Any

from torch._inductor import config

CONTEXT_PARALLELISM = "with context parallelism, ranks' copies of a token can drift apart"

_TUNING = (
    "max_autotune",
    "max_autotune_gemm",
    "max_autotune_pointwise",
    "coordinate_descent_tuning",
)


def tuned_apart(option: str) -> str:
    return f"with {option}, each rank tunes its own kernels, so their routers can differ"


def inductor_tuning(overrides: Mapping[str, Any]) -> str | None:
    """Both engines compile some routers, whether or not they compile the model."""
    option = next((name for name in _TUNING if overrides.get(name, getattr(config, name))), None)
    return option and tuned_apart(f"Inductor's {option}")
