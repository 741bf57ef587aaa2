import json
import os
import re
import sys
from pathlib import Path

from programs import BUILD, output_of

C_RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")


def run(*command, timeout=300, **environment):
    """Runs a command that must succeed, outside the checkout, and returns its output."""
    variables = {name: str(value) for name, value in environment.items()}
    return output_of(*command, timeout=timeout, env=os.environ | variables, cwd="/")


def install(requirement, venv):
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", requirement, timeout=3600)
    return venv


def package_in(venv):
    (package,) = venv.glob("lib/python*/site-packages/tempod")
    return package


def loaded_by(*files):
    return {Path(path) for path in re.findall(r"=> (/.*) \(0x", run("ldd", *files))}


def build_module():
    (module,) = BUILD.glob("lib/libtempod_grpc-*.so")
    return module


def assert_tables_balanced(output, engines=1):
    """In the examples an even split gives rank 0 three quarters of the tokens, the best a half."""
    loads = {"baseline": [], "table": []}
    for kind, first, second in re.findall(r"(\w+): the ranks get (\d+) and (\d+) tokens", output):
        assert int(first) + int(second) == 4096
        loads[kind].append(int(first) / 4096)
    assert len(loads["baseline"]) == len(loads["table"]) == engines, output
    assert all(0.7 < share < 0.8 for share in loads["baseline"]), output
    assert all(0.5 <= share < 0.6 for share in loads["table"]), output


def assert_demo_gains(*demo):
    policies = json.loads(run(*demo, "--ranks", 4, "--steps", 8, "--json"))["policies"]
    assert policies["tempo"]["makespan_us"] < policies["uniform"]["makespan_us"]
