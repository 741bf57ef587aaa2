"""`cmake --install`, and the examples."""

import sys

import pytest
from installs import assert_demo_gains, assert_tables_balanced, loaded_by, run
from programs import BUILD, ROOT


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder / "installed")
    return (folder / "installed").rename(folder / "moved")


def test_cmake_finds_the_client(prefix, start_tempod, tmp_path):
    run("cmake", "-S", ROOT / "client/examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert prefix / "lib/libtempod.so.1" in loaded_by(tmp_path / "engine")
    socket = start_tempod(prefix / "bin/tempod")
    assert_tables_balanced(run(tmp_path / "engine", TEMPOD_SOCKET=socket))


def test_pkg_config_finds_the_client(prefix, start_tempod, tmp_path):
    flags = run(
        "pkg-config", "--cflags", "--libs", "tempod", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    strict = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    run("cc", *strict, ROOT / "client/examples/engine.c", *flags.split(), "-o", tmp_path / "engine")
    socket = start_tempod(prefix / "bin/tempod")
    output = run(tmp_path / "engine", "grpc", TEMPOD_SOCKET=socket, LD_LIBRARY_PATH=prefix / "lib")
    assert_tables_balanced(output)


def test_every_header_is_installed(prefix):
    names = [
        {file.name for file in f.iterdir()} for f in (prefix / "include", ROOT / "client/include")
    ]
    assert names[0] == names[1]


def test_the_demo_runs_from_the_prefix(prefix):
    assert any(prefix in file.parents for file in loaded_by(prefix / "bin/tempod-demo"))
    assert_demo_gains(prefix / "bin/tempod-demo")


def test_grpc_alone_gets_tables_with_the_wheels_proto(venv, package, start_tempod):
    example = (
        sys.executable,
        ROOT / "client/examples/grpc_engine.py",
        start_tempod(venv / "bin/tempod"),
    )
    assert_tables_balanced(run(*example, PYTHONPATH=package / "share/tempod"))


def test_the_grpc_example_samples_the_steps_that_tempod_does(tmp_path):
    (tmp_path / "sampled.cc").write_text(r"""
        #include <cstdio>
        #include <initializer_list>
        #include "proto/rules/sampling.h"
        int main() {
          for (int every : {0, 1, 2, 16})
            for (int step = 0; step < 256; ++step)
              std::printf("%d", tempod::is_sampled(step, every));
        }""")
    run("c++", "-std=c++20", "-I", ROOT, tmp_path / "sampled.cc", "-o", tmp_path / "sampled")
    script = """from grpc_engine import is_sampled
print(*(int(is_sampled(step, every)) for every in (0, 1, 2, 16) for step in range(256)), sep="")"""
    ours = run(sys.executable, "-c", script, PYTHONPATH=f"{ROOT}/client/examples:{ROOT}/proto")
    assert ours.strip() == run(tmp_path / "sampled")
