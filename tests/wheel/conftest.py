import itertools
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from installs import C_RUNTIME, build_module, install, loaded_by, package_in, run
from local_daemon import LocalDaemon
from programs import BUILD, ROOT


@pytest.fixture(scope="session")
def wheel():
    (wheel,) = BUILD.glob("dist/*.whl")
    return wheel


@pytest.fixture(scope="session")
def venv(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("venv"))


@pytest.fixture(scope="session")
def package(venv):
    return package_in(venv)


@pytest.fixture(scope="session")
def bare():
    """What to put before a command, so that it runs without the Debian libraries that we link."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("needs a mount namespace")
    linked = loaded_by(build_module(), *BUILD.glob("bin/*")) - loaded_by(sys.executable)
    hidden = [f for f in linked if not C_RUNTIME.match(f.name) and BUILD not in f.parents]
    mounts = "".join(f"mount --bind /dev/null {file.resolve()} && " for file in hidden)
    prefix = [*unshare, "sh", "-c", f'{mounts}exec "$@"', "sh"]
    unbundled = subprocess.run([*prefix, BUILD / "bin/tempod", "--help"], capture_output=True)
    assert b"error while loading shared libraries" in unbundled.stderr
    return prefix


@pytest.fixture
def start_tempod():
    """Starts a command with a socket of its own, which it returns. It must stop cleanly."""
    numbers = itertools.count()

    def start(*command):
        daemon = LocalDaemon(BUILD / "bin", Path(folder, f"{next(numbers)}.sock"))
        daemon.start(command=command)
        running.callback(daemon.stop)
        return daemon.socket

    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        yield start


@pytest.fixture
def build_example(tmp_path):
    def build(library, *flags):
        output = tmp_path / "engine"
        source = [ROOT / "client/examples/engine.c", "-I", ROOT / "client/include"]
        run("cc", *flags, *source, library, f"-Wl,-rpath,{library.parent}", "-o", output)
        return output

    return build
