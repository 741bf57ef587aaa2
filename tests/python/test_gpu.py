"""The real kernels, each where it is installed."""

import math
from importlib.util import find_spec

import pytest
import torch
from support import read_rows

from tempod.calibrate import timer
from tempod.calibrate.calibration import run_calibration
from tempod.calibrate.deployment import Deployment
from tempod.calibrate.device import cache_bytes
from tempod.calibrate.grid import grid
from tempod.calibrate.kernels import open_pipeline
from tempod.calibrate.shape import Shape

pytestmark = pytest.mark.gpu
PACKAGES = {"deepgemm": "deep_gemm", "vllm": "vllm", "sglang": "sglang", "torch": "torch"}


@pytest.mark.parametrize("dtype", ["bf16", "fp8"])
@pytest.mark.parametrize("kernel", PACKAGES)
def test_a_real_shape_is_right_and_can_be_captured(kernel, dtype):
    if not find_spec(PACKAGES[kernel]):
        pytest.skip(f"needs {kernel}")
    kernel = "triton" if kernel == "sglang" else kernel  # its choice on Blackwell is refused
    pipeline = open_pipeline(kernel, Shape(7168, 2048, dtype))  # Checks against the reference.
    for layout in pipeline.layouts:
        for tokens in ([1], [0, 3, 0, 129, 0], [1000, 1]):
            assert 0 < timer.time_us(pipeline, layout, tokens) < math.inf


def test_the_work_is_captured_once_and_replayed():
    launches = torch.zeros(1, device="cuda")
    calls = []
    timer.median_us(lambda: calls.append(launches.add_(1)), launches.device)
    assert len(calls) == 2
    assert launches.item() == 1 + timer.WARM_UPS + timer.REPLAYS


def test_the_cache_has_a_size():
    assert cache_bytes(torch.device("cuda")) >= 1 << 20


def test_a_small_grid_is_timed_under_the_gpus_name(tmp_path):
    run_calibration(
        Shape(2048, 768, "bf16"),
        Deployment(slots_per_rank=4),
        kernel="torch",
        device="cuda",
        layout=None,
        max_experts=4,
        max_tokens=17,
        output=tmp_path / "t.csv",
        deadline=math.inf,
    )
    assert len(read_rows(tmp_path / "t.csv")) == len(grid(["contiguous"], 4, 17))
    assert torch.cuda.get_device_name() in (tmp_path / "t.csv.setup").read_text()
