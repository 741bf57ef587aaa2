"""The real client, behind a stand-in daemon in this process."""

from collections.abc import Sequence
from ctypes import byref, c_int, c_void_p

import numpy as np
import torch
from torch import Tensor

from .device import Device
from .errors import require
from .library import Counts, Floats, call
from .solver import Placement, Search

# The client drops the counts of a step that finds its ring full.
STEPS_IN_FLIGHT = 8


class Rank:
    """Close it by hand: that waits for the GPU, which would break a capture in progress."""

    def __init__(
        self, device: Device, placements: Sequence[Placement], same_step: bool = False
    ) -> None:
        """With `same_step`, it starts past the probation for steps of 0 group tokens."""
        first = placements[0]
        self._device = device
        self._layers, self._experts, self._slots = len(placements), first.experts, first.slots
        self._steps = 0
        self._handle = c_void_p()
        call(
            "open",
            first.ranks,
            self._layers,
            self._experts,
            self._slots,
            np.stack([placement.phy2log for placement in placements]),
            int(same_step),
            int(device.is_gpu),
            device.stream(),
            byref(self._handle),
        )
        if same_step:
            self._pass_probation()

    def _pass_probation(self) -> None:
        ids = torch.zeros(1, 1, dtype=torch.int32, device=self._device.kind)
        slots, steps = torch.empty_like(ids), c_int()
        call("probation_steps", byref(steps))
        for step in range(1, steps.value + 1):
            self.begin_step(0, step)
            self.route(0, ids, slots)
            self.end_step()
            if step % STEPS_IN_FLIGHT == 0 or step == steps.value:
                self.await_counts()

    def close(self) -> None:
        call("close", self._handle)
        self._handle = c_void_p()

    def set_tables(self, group_tokens: int, shares: Floats, search: Search | None = None) -> None:
        """`shares` is [layers, slots]. They serve the size class of `group_tokens`."""
        require(shares.shape == (self._layers, self._slots), "give a share for every slot")
        cost, rounds = (search.cost.packed(), search.rounds) if search else (None, 0)
        call("set_tables", self._handle, group_tokens, shares.astype(np.float64), cost, rounds)

    def begin_step(self, group_tokens: int, step: int = 0) -> None:
        call("begin_step", self._handle, step, group_tokens, self._device.stream())

    def route(
        self,
        layer: int,
        ids: Tensor,
        slots: Tensor,
        valid_tokens: Tensor | None = None,
        slot_counts: Tensor | None = None,
        slot_counts_on: Tensor | None = None,
    ) -> None:
        call(
            "route",
            self._handle,
            layer,
            _address(ids),
            _address(slots),
            *ids.shape,
            _address(valid_tokens),
            _address(slot_counts),
            _address(slot_counts_on, torch.bool),
            self._device.stream(),
        )

    def end_step(self) -> None:
        call("end_step", self._handle, self._device.stream())
        self._steps += 1

    def layers_on_table(self) -> int:
        """In the latest step. The others used the baseline."""
        layers = c_int()
        call("layers_on_table", self._handle, byref(layers))
        return layers.value

    def await_counts(self) -> Counts:
        """[layers, experts] of the latest step. Fails unless every step has reached the daemon."""
        counts = np.zeros((self._layers, self._experts), np.uint32)
        call("await_counts", self._handle, self._steps, counts)
        return counts


def _address(tensor: Tensor | None, dtype: torch.dtype = torch.int32) -> c_void_p:
    if tensor is None:
        return c_void_p()
    require(tensor.dtype == dtype and tensor.is_contiguous(), f"give contiguous {dtype}")
    return c_void_p(tensor.data_ptr())
