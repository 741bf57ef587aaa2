"""What the engines' own kernels share. They take tokens in any order, with no masked layout."""

from abc import abstractmethod
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..deployment import Deployment
from ..pipeline import Batch
from ..shape import Shape
from .builtin import BuiltinPipeline, KernelBatch
from .fp8 import GROUP
from .library import import_library
from .rows import slot_of_rows


class FusedMoePipeline(BuiltinPipeline):
    def __init__(
        self, engine: str, name: str, shape: Shape, device: torch.device, deployment: Deployment
    ) -> None:
        super().__init__(
            name,
            import_library(engine),
            ["contiguous"],
            shape,
            device,
            weight_block=(GROUP, GROUP),
            width_multiple=GROUP if shape.dtype == "fp8" else 16,
        )
        self._deployment = deployment

    def _load(self, batch: Batch) -> KernelBatch:
        # Each row picks one local expert, as after an all-to-all.
        picks = slot_of_rows(batch.tokens, self.device).unsqueeze(1)
        gates = torch.ones(picks.shape, device=self.device)
        inputs = self._random_inputs(len(picks))
        rows = torch.arange(len(picks), device=self.device)
        batch_tokens = self._deployment.batch_tokens(batch.mean_rank_tokens)
        return KernelBatch(inputs, rows, partial(self._experts, inputs, gates, picks, batch_tokens))

    @abstractmethod
    def _experts(
        self, inputs: Tensor, gates: Tensor, picks: Tensor, batch_tokens: int, weights: Any
    ) -> Tensor:
        """[rows, hidden] inputs, [rows, 1] router weights and [rows, 1] slots.

        In serving, Triton's tile is looked up by `batch_tokens`, and not by this rank's rows.
        """
