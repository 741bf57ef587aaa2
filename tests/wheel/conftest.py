import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from installs import BUILD, C_RUNTIME, ROOT, build_module, install, loaded_by, package_in, run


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
    started = []

    def start(*command):
        socket = Path(folder, f"{len(started)}.sock")
        started.append(subprocess.Popen([*command, "--socket", socket], stderr=subprocess.PIPE))
        assert any(b"listens on" in line for line in started[-1].stderr)
        return socket

    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder:
        yield start
        for daemon in started:
            daemon.terminate()
        assert [daemon.wait(60) for daemon in started] == [0] * len(started)


@pytest.fixture
def build_example(tmp_path):
    def build(library, *flags):
        output = tmp_path / "engine"
        source = [ROOT / "client/examples/engine.c", "-I", ROOT / "client/include"]
        run("cc", *flags, *source, library, f"-Wl,-rpath,{library.parent}", "-o", output)
        return output

    return build
