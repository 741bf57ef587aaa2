import os
import tempfile
from pathlib import Path

import pytest
import torch
from support import ROOT

torch.set_num_threads(1)
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture
def tempoctl():
    # When it is named it must exist, so that `make torch-test` cannot pass by skipping.
    if "TEMPOCTL" in os.environ:
        return str(Path(os.environ["TEMPOCTL"]).resolve(strict=True))
    built = ROOT / "build/bin/tempoctl"
    if not built.exists():
        pytest.skip("needs tempoctl; run make")
    return str(built)


@pytest.fixture
def library(monkeypatch):
    if "TEMPOD_LIBRARY" not in os.environ:
        built = ROOT / "build/lib/libtempod.so"
        if not built.exists():
            pytest.skip("needs libtempod.so; run make")
        monkeypatch.setenv("TEMPOD_LIBRARY", str(built))
    return Path(os.environ["TEMPOD_LIBRARY"]).resolve(strict=True)


@pytest.fixture
def plugin_on(library, monkeypatch):
    """TEMPOD=on, with a socket of this test's own and no other variable from the user's shell."""
    for name in list(os.environ):
        if name.startswith("TEMPOD_") and name != "TEMPOD_LIBRARY":
            monkeypatch.delenv(name)
    # pytest's own folders can be too long for a socket's address.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TEMPOD", "on")
        monkeypatch.setenv("TEMPOD_SOCKET", f"{folder}/tempod.sock")
        yield
