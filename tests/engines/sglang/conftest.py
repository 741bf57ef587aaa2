# ruff: noqa: E402
import os
from importlib.metadata import distribution

_MODELS = distribution("sglang").locate_file("sglang/srt/models")

# Before SGLang is imported: its CPU platform, and no other host.
os.environ.update(
    SGLANG_USE_CPU_ENGINE="1",
    SGLANG_CPU_OMP_THREADS_BIND="0|0|0|0",  # only read with AMX, but required for several ranks
    SGLANG_NCCL_SO_PATH="absent",
    SGLANG_HOST_IP="127.0.0.1",
    SGLANG_DISABLED_MODEL_ARCHS=",".join(
        {file.stem for file in _MODELS.glob("*.py")} - {"deepseek_v2", "deepseek_nextn", "gpt_oss"}
    ),
    GLOO_SOCKET_IFNAME="lo",
    CUDA_VISIBLE_DEVICES="",
    HF_HUB_OFFLINE="1",
)

import pytest

pytest.register_assert_rewrite("launch")

import cpu_stand_ins  # noqa: F401
from tiny_model import TinyModel


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return TinyModel(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def plugin_on(folder, monkeypatch):
    """Strict, so that no test can pass because the plugin declined."""
    monkeypatch.setenv("TEMPOD", "strict")
    monkeypatch.setenv("SGLANG_CACHE_DIR", str(folder / "cache"))
