import os

# Before vLLM is imported. With no device in sight it keeps Triton, whose interpreter runs the
# model runner's kernels.
os.environ.update(
    VLLM_TARGET_DEVICE="cpu",
    CUDA_VISIBLE_DEVICES="",
    TRITON_INTERPRET="1",
    OMP_NUM_THREADS="1",
    GLOO_SOCKET_IFNAME="lo",
    VLLM_HOST_IP="127.0.0.1",
    VLLM_NO_USAGE_STATS="1",
    VLLM_LOGGING_LEVEL="WARNING",
    HF_HUB_OFFLINE="1",
)

import pytest

pytest.register_assert_rewrite("serving")


@pytest.fixture
def launch(folder, monkeypatch):
    """`launch(ranks, line, work)` calls `work(worker)` on each rank of that launch line."""
    import torch
    from forked import on_forked_ranks
    from tiny_model import save_checkpoint
    from vllm.utils.network_utils import get_open_port
    from workers import config_of, start_worker

    monkeypatch.setenv("TEMPOD", "strict")
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(folder / "cache"))
    checkpoint = save_checkpoint(folder / "model")

    def launch(ranks, line, work, prepare=lambda rank: None):
        port = get_open_port()

        def run(rank):
            prepare(rank)
            work(start_worker(config_of(checkpoint, line), rank, port))
            torch.distributed.barrier()  # rank 0 holds the store

        on_forked_ranks(ranks, run)

    return launch
