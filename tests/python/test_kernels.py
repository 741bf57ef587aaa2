import sys
from importlib.util import find_spec

import pytest
import stand_ins
import torch

from tempod.calibrate.errors import CalibrationError
from tempod.calibrate.kernels import KERNELS, first_installed, open_pipeline
from tempod.calibrate.kernels.fp8 import dequantize, quantize
from tempod.calibrate.shape import Shape

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
TOY = Shape(128, 64, "bf16")


def build(kernel, dtype="fp8", ffn=256):
    return KERNELS[kernel][1](Shape(384, ffn, dtype), DEVICE)


@pytest.mark.parametrize("dtype", ["bf16", "fp8"])
@pytest.mark.parametrize(
    ("kernel", "layout"), [("deepgemm", "masked"), *((name, "contiguous") for name in KERNELS)]
)
@pytest.mark.either_device
def test_each_adapter_computes_the_experts(monkeypatch, kernel, layout, dtype):
    stand_ins.install(monkeypatch, kernel)
    build(kernel, dtype).check(layout)  # It raises unless the reference agrees.


@pytest.mark.parametrize(
    "spoil",
    [
        lambda gemm, rows, weights, ends: gemm(rows, weights.mT.roll(1, 0).mT, ends),
        lambda gemm, rows, weights, ends: gemm(rows, weights, ends) * 1.02,
        lambda gemm, rows, weights, ends: gemm(rows, weights, ends) * torch.nan,
    ],
    ids=["another expert's weights", "slightly off", "nan"],
)
def test_a_wrong_kernel_is_refused(monkeypatch, spoil):
    gemm = torch._grouped_mm
    monkeypatch.setattr(torch, "_grouped_mm", lambda *operands: spoil(gemm, *operands))
    with pytest.raises(CalibrationError, match="off a plain reference"):
        open_pipeline("torch", TOY, "cpu")


@pytest.mark.parametrize("tokens", [[3, 4], [0, 5, 0, 0], [0, 1, 0, 9, 0]])
def test_copies_read_no_weights_twice_and_run_on_random_inputs(monkeypatch, tokens):
    calls = stand_ins.install(monkeypatch, "vllm")
    build("vllm", "bf16").prepare("contiguous", tokens, copies=4)()
    active = [slot for slot, count in enumerate(tokens) if count]
    read = {call.kwargs["w1"][slot].data_ptr() for call in calls for slot in active}
    assert len(read) == 4 * len(active)
    for call in calls:
        assert call.kwargs["topk_ids"].flatten().bincount(minlength=len(tokens)).tolist() == tokens
        assert call.kwargs["hidden_states"].float().std() > 0.5
        assert call.kwargs["w2"].float().std() > 0.01


@pytest.mark.parametrize(("stated", "wanted"), [(None, 11), (40, 40), (0, 1)])
def test_deepgemm_is_tuned_for_the_mean_and_not_the_largest_count(monkeypatch, stated, wanted):
    calls = stand_ins.install(monkeypatch, "deepgemm")
    build("deepgemm").prepare("masked", [30, 0, 1], expected_tokens=stated)()
    assert [call.args[4] for call in calls if call.name.endswith("masked")] == [wanted] * 2


@pytest.mark.skipif(any(map(find_spec, ["deep_gemm", "vllm", "sglang"])), reason="has an engine")
def test_the_kernel_follows_what_is_installed(monkeypatch):
    assert first_installed() == "torch"
    with pytest.raises(CalibrationError, match=f"{sys.executable} has no module deep_gemm"):
        build("deepgemm")
    stand_ins.install(monkeypatch, "sglang")
    assert first_installed() == "sglang"
    calls = stand_ins.install(monkeypatch, "vllm")
    assert first_installed() == "vllm"
    build("deepgemm").check("contiguous")
    assert {call.module for call in calls} == {"vllm.third_party.deep_gemm"}
    stand_ins.install(monkeypatch, "deepgemm")
    assert first_installed() == "deepgemm"


def test_a_kernel_says_what_it_lacks(monkeypatch):
    stand_ins.install(monkeypatch, "deepgemm")
    with pytest.raises(CalibrationError, match="multiples of 128, not 384 and 2880"):
        build("deepgemm", ffn=2880)
    with pytest.raises(CalibrationError, match="not timed in fp4; use --dtype fp8 or bf16"):
        build("deepgemm", "fp4")
    with pytest.raises(CalibrationError, match="torch has no masked layout; use contiguous"):
        build("torch").prepare("masked", [1])


@pytest.mark.parametrize(
    ("kernel", "shape", "message"),
    [
        ("cutlass", TOY, "unknown kernel 'cutlass'; use auto, deepgemm"),
        ("vllm", TOY, "needs a GPU"),
        ("auto", Shape(128, 64, "fp8"), "use --dtype bf16"),
        ("auto", Shape(7168, 2048, "bf16"), "toy shape"),
        ("dir/mine.py:prepare", TOY, "not module:function"),
        ("absent_module:prepare", TOY, "has no module absent_module"),
        ("planted:absent", TOY, "has no function absent"),
        ("planted:misspelt_layouts", TOY, "a list of masked, contiguous or both"),
        ("planted:returns_nothing", TOY, "returned NoneType"),
        ("planted:takes_nothing", TOY, "unexpected keyword argument 'hidden'"),
        ("planted:raises", TOY, r"ValueError at .*planted.py:\d+: the first line\); fix it"),
    ],
)
def test_a_kernel_that_cannot_run_is_refused_in_one_line(kernel, shape, message):
    with pytest.raises(CalibrationError, match=message) as refused:
        open_pipeline(kernel, shape, "cpu")
    assert "\n" not in str(refused.value)


@pytest.mark.parametrize("block", [(1, None), (1, 128), (128, 128)])
def test_fp8_keeps_every_block_whatever_its_size(block):
    matrix = torch.randn(256, 384, generator=torch.Generator().manual_seed(1)).bfloat16()
    matrix[:128] *= 1e-6
    values, scales = quantize(matrix, block)
    error = (dequantize(values, scales) - matrix).norm(dim=1) / matrix.float().norm(dim=1)
    assert error.max() < 0.04
    assert (torch.frexp(scales).mantissa == 0.5).all()
