"""The peers' Triton kernels compile for an H100, from the benchmark's own calls."""

import subprocess
import sys
from types import SimpleNamespace

import triton
from gpu.device import Cpu
from gpu.layers import make_layers
from gpu.peers import PEERS, engine_maps
from support import ROOT, environment
from triton.backends.compiler import GPUTarget


def test_the_triton_kernels_compile_for_sm_90(tmp_path):
    # In a process of its own, because Triton chooses between compiler and interpreter at import.
    variables = environment(TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    variables["PYTHONPATH"] += f":{ROOT / 'tests/bench'}"
    names = subprocess.check_output([sys.executable, __file__], env=variables, text=True).split()
    assert names == 2 * ["empty", "gather", "gather_with_histogram", "hash_with_atomics"]


def compile_in_place_of_launch(kernel, grid):
    def launch(*arguments, **options):
        compiled = kernel.warmup(*arguments, grid=grid, **options)
        assert compiled.asm["cubin"] and "sm_90" in compiled.asm["ptx"]
        print(compiled.name)

    return launch


if __name__ == "__main__":
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    triton.runtime.driver.set_active(driver)
    triton.JITFunction.__getitem__ = compile_in_place_of_launch
    for experts, tokens in [(256, 1), (896, 64)]:
        layers = make_layers(Cpu(), 1, experts, "skewed", tokens)
        for peer in PEERS:
            peer(layers, engine_maps(layers)).map_all()
