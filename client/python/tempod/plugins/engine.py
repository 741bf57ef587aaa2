"""What a plugin tells the shared core about its engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
import torch.distributed as dist


@dataclass(frozen=True)
class ExpertShape:
    """What tempod picks a cost profile by. Zero and None mean unknown."""

    hidden: int = 0
    ffn: int = 0
    dtype: str | None = None
    kernel: str | None = None


@dataclass(frozen=True)
class Engine:
    device: torch.device
    layers: int  # rows of the engine's placement, dense ones too if it has them
    experts: int
    slots: int
    placements: Mapping[int, torch.Tensor | Sequence[int]]  # phy2log of the MoE layers alone
    device_group: dist.ProcessGroup | None = None  # all ranks; needed on several nodes
    ranks_per_source: int = 1  # consecutive ranks that hold the same tokens
    source_group: dist.ProcessGroup | None = None  # those ranks; needed if there are several
    divergence: str | None = None  # why those ranks' routers may come to differ; see divergence.py
    baseline: Literal["uniform", "nearest"] = "uniform"
    micro_batches: int = 1
    shape: ExpertShape = field(default_factory=ExpertShape)
    expert_groups: int = 0  # that a placement should keep within nodes, as EPLB's num_groups
    to_rebalance: str | None = None  # if the engine never rebalances, what would turn that on
    name_suffix: str = ""  # tells an engine's groups apart, as "-pp1"
    node: str | None = None  # default: this machine's identity
    release: str = ""  # the engine's name and version, for operators


def expert_shape(config: Any, dtype: object, kernel: str | None = None) -> ExpertShape:
    """From a Hugging Face config, and the experts' torch dtype or the name of their quantization.

    tempod knows a type by any usual part of its name, as in "torch.float8_e4m3fn" or "mxfp4".
    """
    config = getattr(config, "text_config", None) or config
    # Latent MoE layers project the tokens down before the experts see them.
    hidden = _width(
        config, "routed_expert_hidden_size", "moe_latent_size", "moe_hidden_size", "hidden_size"
    )
    ffn = _width(config, "moe_intermediate_size", "expert_ffn_hidden_size", "intermediate_size")
    if not (hidden and ffn):
        hidden = ffn = 0
    name = None if dtype is None else str(dtype).removeprefix("torch.")
    return ExpertShape(hidden, ffn, name, kernel)


def _width(config: Any, *keys: str) -> int:
    values = (getattr(config, key, 0) for key in keys)
    return next((value for value in values if isinstance(value, int) and value > 0), 0)
