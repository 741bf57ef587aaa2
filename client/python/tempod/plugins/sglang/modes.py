"""The launch lines that the plugin declines, each with its cause and its fix."""

import torch
from sglang.srt.environ import envs
from sglang.srt.layers.moe.utils import is_moe_input_scattered_across_dp_ranks
from sglang.srt.runtime_context import get_device, get_exec, get_parallel

from tempod.plugins.decline import UnsupportedError, no_replicas


def require_supported_mode() -> None:
    flags, parallel = get_exec(), get_parallel()
    algorithm = flags.moe.ep_dispatch_algorithm
    device = "ROCm" if torch.version.hip else get_device().device
    if device not in ("cuda", "cpu"):
        raise UnsupportedError(f"tempod has no kernel for {device}", "unset TEMPOD")
    if flags.moe.ep_num_redundant_experts == 0:
        raise no_replicas("add --ep-num-redundant-experts N and --enable-eplb")
    rules = [
        (
            algorithm is None,
            "SGLang sends no token to the redundant experts",
            "add --enable-eplb, --init-expert-location or --ep-dispatch-algorithm dynamic",
        ),
        (
            algorithm not in ("static", "dynamic"),
            f"--ep-dispatch-algorithm is {algorithm}",
            "leave it out, or use static or dynamic",
        ),
        (
            not 1 < parallel.moe_ep_size == parallel.tp_size,
            f"--ep-size is {parallel.moe_ep_size} and --tp-size is {parallel.tp_size}",
            "make them equal, and at least 2",
        ),
        (
            flags.moe.elastic_ep_backend is not None,
            "elastic EP changes the ranks while it serves",
            "leave out --elastic-ep-backend",
        ),
        (
            parallel.dwdp_size > 1,
            "with DWDP, weights move and tokens are not dispatched",
            "leave out --dwdp-size",
        ),
        (
            flags.moe.moe_a2a_backend == "none" and is_moe_input_scattered_across_dp_ranks(),
            "with the FP4 all-gather, ranks route their own tokens but have no all-to-all",
            "add --disable-flashinfer-cutlass-moe-fp4-allgather, or a --moe-a2a-backend",
        ),
        (
            flags.moe.enable_waterfill,
            "Waterfill sends the shared expert's tokens to idle ranks, which tempod does not model",
            "leave out --enable-waterfill",
        ),
        (
            flags.moe.kt_weight_path is not None,
            "KTransformers runs some experts on the CPU, which tempod does not model",
            "leave out --kt-weight-path",
        ),
        (
            envs.SGLANG_OPT_DEEPGEMM_MEGA_GATE.get(),
            "MegaGate picks the replicas inside its own kernel",
            "unset SGLANG_OPT_DEEPGEMM_MEGA_GATE",
        ),
        (
            flags.kernel.enable_nvidia_megakernel,
            "a megakernel routes the tokens by itself",
            "leave out --enable-nvidia-megakernel",
        ),
        (
            flags.graph.cuda_graph_persistence,
            "a graph saved to disk would hold another process's tables",
            "leave out --cuda-graph-persistence",
        ),
        (
            flags.deterministic.enable_deterministic_inference,
            "tables follow the traffic, and with them the order of the experts' sums",
            "leave out --enable-deterministic-inference",
        ),
    ]
    for applies, cause, fix in rules:
        if applies:
            raise UnsupportedError(cause, fix)
