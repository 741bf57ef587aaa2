import tempfile
from pathlib import Path

import pytest
from daemon import Daemon


@pytest.fixture
def folder():
    """With a path short enough for sockets."""
    with tempfile.TemporaryDirectory(prefix="tempod-") as name:
        yield Path(name)


@pytest.fixture
def unstarted(folder):
    daemon = Daemon(folder)
    yield daemon
    if daemon.channel is not None:
        daemon.stop()


@pytest.fixture
def daemon(unstarted):
    """Its tables send each expert's tokens to its first replica, which no baseline does."""
    unstarted.start()
    unstarted.ask("policy", "static")
    return unstarted
