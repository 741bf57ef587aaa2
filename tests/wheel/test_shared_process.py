"""The client in a process that has its own gRPC, protobuf, OpenSSL and CUDA runtime."""

import re
import sys
from pathlib import Path

import pytest
from installs import C_RUNTIME, assert_tables_balanced, build_module, loaded_by, run
from programs import BUILD, ROOT


def cuda_runtime():
    cache = (BUILD / "CMakeCache.txt").read_text()
    return re.findall(r"^CUDA_cudart_LIBRARY:FILEPATH=(/.*)", cache, re.MULTILINE)


def namesakes():
    """The very libraries that the wheel copied. pip's grpcio crashes if these are global."""
    return sorted(file for file in loaded_by(build_module()) if not C_RUNTIME.match(file.name))


def runtime_symbols():
    """Any C++ library may carry a copy of one of these, and all must use the same copy."""
    runtimes = [file for file in loaded_by(build_module()) if C_RUNTIME.match(file.name)]
    return set(re.findall(r" \w ([^@\s]+)", run("nm", "--dynamic", "--defined-only", *runtimes)))


@pytest.fixture
def share_process(venv, start_tempod, build_example, tmp_path):
    """Returns the symbols that the loader bound between tempod's libraries and the engine's."""

    def share(folder, *steps):
        engine = build_example(folder / "libtempod.so.1", "-shared", "-fPIC")
        output = run(
            *(sys.executable, Path(__file__).with_name("shared_process.py"), engine, *steps),
            TEMPOD_SOCKET=start_tempod(venv / "bin/tempod"),
            PYTHONPATH=f"{ROOT}/client/examples:{ROOT}/proto",
            LD_BIND_NOW=1,
            LD_DEBUG="bindings",
            LD_DEBUG_OUTPUT=tmp_path / "bindings",
        )
        assert_tables_balanced(output, engines=steps.count("tempod") + 2 * steps.count("grpcio"))
        log = "".join(file.read_text() for file in tmp_path.glob("bindings.*"))
        bindings = re.findall(r"binding file (\S+) \[0\] to (\S+) \[0\]: \w+ symbol `(.*?)'", log)
        ours = str(folder)
        assert any(user.startswith(f"{ours}/libtempod_grpc") for user, _, _ in bindings)
        return {
            symbol
            for user, owner, symbol in bindings
            if user.startswith(ours) != owner.startswith(ours)
            and not any(C_RUNTIME.match(Path(file).name) for file in (user, owner))
            and not symbol.startswith("tempod_")
        } - runtime_symbols()

    return share


@pytest.mark.parametrize("first", [["tempod"], []], ids=["tempod first", "engine first"])
def test_nothing_crosses_to_pips_grpcio_or_the_cuda_runtime(share_process, package, first):
    assert share_process(package / "lib", *first, *cuda_runtime(), "grpcio") == set()


@pytest.mark.parametrize("first", [["tempod"], []], ids=["tempod first", "engine first"])
def test_nothing_crosses_to_another_copy_of_the_same_libraries(share_process, package, first):
    assert share_process(package / "lib", *first, *namesakes(), "tempod") == set()


def test_symbols_do_cross_without_bundling(share_process):
    assert "grpc_init" in share_process(BUILD / "lib", *namesakes(), "tempod")
