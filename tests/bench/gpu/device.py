"""Graph capture and timing on a GPU, with stand-ins on a CPU."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from ctypes import c_void_p

import torch

from tempod.calibrate.timer import capture_graph

from .errors import BenchError, require

Work = Callable[[], object]


def nothing() -> None:
    pass


class Device(ABC):
    def __init__(self, kind: str, name: str) -> None:
        self.kind = kind  # as torch spells it
        self.name = name
        self.is_gpu = kind == "cuda"

    @abstractmethod
    def stream(self) -> c_void_p:
        """The stream that torch launches on now."""

    @abstractmethod
    def capture(self, work: Work) -> Work:
        """Runs `work`, and returns a call that replays it."""

    @abstractmethod
    def flush_cache(self) -> None: ...

    @abstractmethod
    def time_us(self, work: Work, before: Work = nothing) -> float:
        """The device's time for `work`, without the host's. Both calls may be made repeatedly."""


class Cpu(Device):
    def __init__(self) -> None:
        super().__init__("cpu", "CPU twin")
        torch.set_num_threads(1)

    def stream(self) -> c_void_p:
        return c_void_p()

    def capture(self, work: Work) -> Work:
        work()
        return work

    def flush_cache(self) -> None:
        pass

    def time_us(self, work: Work, before: Work = nothing) -> float:
        before()
        start = time.perf_counter()
        work()
        return 1e6 * (time.perf_counter() - start)


class Gpu(Device):
    # About 0.5 ms, and 0.5 s.
    SHORTEST_SPIN_CYCLES = 1 << 20
    LONGEST_SPIN_CYCLES = 1 << 30

    def __init__(self) -> None:
        require(torch.cuda.is_available(), f"torch {torch.__version__} sees no GPU")
        properties = torch.cuda.get_device_properties(torch.cuda.current_device())
        super().__init__("cuda", properties.name)
        # As in an engine. The default stream would synchronise with others.
        torch.cuda.set_stream(torch.cuda.Stream())
        self._filler = torch.ones(properties.L2_cache_size, dtype=torch.float32, device="cuda")

    def stream(self) -> c_void_p:
        return c_void_p(torch.cuda.current_stream().cuda_stream)

    def capture(self, work: Work) -> Work:
        graph = capture_graph(work)
        graph.replay()  # The first replay also uploads the graph.
        return graph.replay

    def flush_cache(self) -> None:
        # Four times the size of L2. Writing it instead would leave lines to be written back.
        self._filler.sum()

    def time_us(self, work: Work, before: Work = nothing) -> float:
        cycles = self.SHORTEST_SPIN_CYCLES
        while cycles <= self.LONGEST_SPIN_CYCLES:
            before()
            if (elapsed := self.time_behind_spin(work, cycles)) is not None:
                return elapsed
            cycles *= 4
        raise BenchError("the host waited for the GPU inside a timed call")

    def time_behind_spin(self, work: Work, cycles: int) -> float | None:
        """Queues `work` behind a kernel that spins. None if the host took longer than the spin."""
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda._sleep(cycles)
        start.record()
        work()
        end.record()
        host_was_ahead = not start.query()
        end.synchronize()
        return 1e3 * start.elapsed_time(end) if host_was_ahead else None
