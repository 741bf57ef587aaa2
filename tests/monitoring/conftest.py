import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from deployment import Daemon


@pytest.fixture
def folder():
    # pytest's own folders are too long for a socket's path.
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def spawn(folder):
    children = []

    def start(*command, **options):
        children.append(subprocess.Popen([str(word) for word in command], cwd=folder, **options))
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()


@pytest.fixture
def daemon(folder, spawn):
    with closing(Daemon(folder, spawn)) as daemon:
        yield daemon
