import os
import tempfile
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # before torch loads: a thread pool hangs forked ranks

import pytest
from ranks import SAME_STEP_CONFIG, Daemon

import tempod


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """With a path short enough for sockets. No test can reach a tempod that it did not start."""
    for name in [name for name in os.environ if name.startswith(("TEMPOD", "TEMPOCTL"))]:
        monkeypatch.delenv(name)
    with tempfile.TemporaryDirectory(prefix="tempod-") as name:
        monkeypatch.setenv("TEMPOD_SOCKET", f"{name}/tempod.sock")
        yield Path(name)


@pytest.fixture
def daemon(folder):
    """Its tables send each expert's tokens to its first replica, which no baseline does."""
    yield from _running(folder, 'version = 1\npolicy = "static"\nrefresh_ms = 20\n')


@pytest.fixture
def default_daemon(folder):
    """With no policy named, as users run it."""
    yield from _running(folder, SAME_STEP_CONFIG)


def _running(folder, settings):
    config = folder / "tempod.toml"
    # The long lease keeps a table in place on a busy machine.
    config.write_text(f"{settings}lease_ms = 60000\n")
    daemon = Daemon(Path(tempod.__file__).parent / "bin/tempoctl")
    daemon.start("--config", config)
    yield daemon
    daemon.kill()
