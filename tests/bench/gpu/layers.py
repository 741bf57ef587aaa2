"""Synthetic ids and placements for all layers of a model."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .device import Device
from .solver import Placement, count, draw_ids, eplb_placement, zipf_weights

TOP_K = 8
# Ranks and slots, by the number of experts.
DEPLOYMENTS = {256: (32, 288), 896: (64, 1152)}
# Zipf exponents. At 1.5, nearly every token picks each of the hottest experts.
SKEWS = {"uniform": 0.0, "skewed": 1.5}
PLACED_FROM_TOKENS = 4096


@dataclass(frozen=True)
class Layers:
    placements: list[Placement]
    ids: Tensor  # [layers, tokens, TOP_K], on the device

    def first(self, tokens: int) -> "Layers":
        return Layers(self.placements, self.ids[:, :tokens].clone().contiguous())

    def phy2log(self) -> Tensor:
        """[layers, slots], on the device."""
        rows = np.stack([placement.phy2log for placement in self.placements])
        return torch.from_numpy(rows).to(self.ids.device)


def make_layers(
    device: Device,
    layers: int,
    experts: int,
    skew: str,
    tokens: int,
    deployment: tuple[int, int] | None = None,
) -> Layers:
    ranks, slots = deployment or DEPLOYMENTS[experts]
    random = np.random.default_rng(0)
    placements, ids = [], []
    for layer in range(layers):
        weights = zipf_weights(experts, SKEWS[skew])[random.permutation(experts)]
        drawn = draw_ids(weights, max(tokens, PLACED_FROM_TOKENS), TOP_K, seed=layer)
        placements.append(eplb_placement(count(drawn, experts), ranks, slots))
        ids.append(drawn[:tokens])
    return Layers(placements, torch.from_numpy(np.stack(ids)).to(device.kind))
