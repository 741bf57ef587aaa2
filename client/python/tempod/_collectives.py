"""tempod_collectives over a torch.distributed process group, on the caller's thread and stream."""

import ctypes
from collections.abc import Callable
from types import SimpleNamespace

import torch
import torch.distributed as dist

from tempod import _abi


def view_of(address: int, size: int, device: torch.device) -> torch.Tensor:
    """The library's memory as a tensor of bytes, without a copy."""
    if device.type == "cpu":
        return torch.frombuffer((ctypes.c_char * size).from_address(address), dtype=torch.uint8)
    layout = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout), device=device)


class GroupCollectives:
    def __init__(self, group: dist.ProcessGroup, device: torch.device) -> None:
        self._group = group
        self._device = device
        self._root = dist.get_global_rank(group, 0)
        self._views: dict[tuple[int, int, torch.dtype], torch.Tensor] = {}
        self.failure: BaseException | None = None
        self.struct = _abi.Collectives(
            size=ctypes.sizeof(_abi.Collectives),
            broadcast=self._callback(dist.broadcast, torch.uint8),
            reduce=self._callback(dist.reduce, torch.int32),
        )

    def _callback(self, collective: Callable[..., object], dtype: torch.dtype) -> object:
        # The stream is torch's current one, which torch's collectives keep order with.
        def call(_context: int | None, address: int, count: int, _stream: int | None) -> int:
            try:
                collective(self._view(address, count, dtype), self._root, group=self._group)
            except BaseException as error:  # ctypes would print it and report success
                self.failure = error
                return 1
            return 0

        return _abi.Collective(call)

    def _view(self, address: int, count: int, dtype: torch.dtype) -> torch.Tensor:
        key = (address, count, dtype)
        if key not in self._views:
            # A tensor made in inference mode could not be written outside it.
            with torch.inference_mode(False):
                raw = view_of(address, count * dtype.itemsize, self._device)
                self._views[key] = raw.view(dtype)
        return self._views[key]
