import argparse
import importlib
import json
import math
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import free_port
from support import HERE, ROOT, environment, run
from waiting import eventually

FOLDER = ROOT / "scripts/engine_check"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module


@pytest.fixture
def engine_check(plugin_on, tempoctl, tmp_path):
    def launch(engine, port):
        sizes = ["--requests", 4, "--concurrency", 2, "--max-tokens", 3, "--rounds", 2]
        flags = [
            "--launch",
            f"{engine} --enable-eplb",
            "--url",
            f"http://127.0.0.1:{port}",
            "--logs",
            tmp_path,
        ]
        path = f"{Path(tempoctl).parent}:{os.environ['PATH']}"
        return run([sys.executable, FOLDER / "check.py", *flags, *sizes, "--json"], PATH=path)

    return launch


def fake(port, behaviour):
    return [sys.executable, str(HERE / "fake_engine.py"), port, behaviour]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


@pytest.mark.parametrize("behaviour", ["honest", "corrupt", "corrupt-when-split", "unplugged"])
def test_it_tells_engines_apart(engine_check, tmp_path, behaviour):
    port = free_port()
    finished = engine_check(" ".join(fake(port, behaviour)), port)
    assert finished.stdout, finished.stderr
    report = json.loads(finished.stdout)
    assert not listening(port)
    if behaviour == "unplugged":
        assert "never connected" in report["tables"]["words"]
    else:
        assert report["tables"]["passed"]
        assert report["same-step"]["passed"]
        assert "did not run in group default" in report["same-step"]["words"]
        assert report["outputs"]["passed"] == (behaviour != "corrupt")
        assert report["token-lp"]["passed"] == (behaviour == "honest")
        assert "with EPLB" in (tmp_path / "engine-off.log").read_text()
        assert "without EPLB" in (tmp_path / "engine-stock.log").read_text()
    # The fake's speed is the machine's whim.
    assert finished.returncode == (behaviour != "honest" or not report["throughput"]["passed"])


def test_a_launch_that_fails_points_to_its_log(engine_check, tmp_path):
    finished = engine_check("echo out of memory; exit 3 #", free_port())
    assert finished.returncode == 1
    assert f"ended with 3 while starting; see {tmp_path}/engine-strict.log" in finished.stderr
    assert (tmp_path / "engine-strict.log").read_text() == "out of memory\n"


def test_a_launch_line_may_not_override_the_switch(engine_check):
    assert "take them out" in engine_check("TEMPOD=on true", free_port()).stderr


def test_a_server_that_it_did_not_launch_is_not_measured(engine_check):
    port = free_port()
    with subprocess.Popen(fake(port, "honest"), env=environment()) as other:
        try:
            eventually(lambda: listening(port))
            assert "already answers" in engine_check("true", port).stderr
        finally:
            other.kill()


def test_outputs_are_judged_against_the_engines_own_noise(module):
    verdicts = module("verdicts")

    def output(odds, rest="x"):
        top = {"a": math.log(odds), "b": math.log(1 - odds)}
        return [[(max(top, key=top.get), top), (rest, {rest: 0.0})]]

    assert verdicts.distance(output(0.9), output(0.7)) == pytest.approx(0.1)
    assert verdicts.on_outputs(output(0.501), output(0.501), output(0.499, "y")).passed  # a tie
    assert verdicts.on_outputs(output(0.9), output(0.85), output(0.82)).passed
    assert not verdicts.on_outputs(output(0.9), output(0.9), output(0.82)).passed
    assert not verdicts.on_outputs(output(0.9), output(0.6), output(0.9)).passed
    assert not verdicts.on_outputs(output(0.9), output(0.9), [[("a", {"a": math.nan})]]).passed


def test_only_a_loss_to_the_stock_launch_beyond_its_spread_fails(module):
    on_throughput = module("verdicts").on_throughput
    assert on_throughput([100, 100, 100], [110], [105, 105, 80]).passed
    assert on_throughput([98, 100, 102], [90], [97, 97, 97]).passed
    passed, words = on_throughput([100, 100, 101], [90], [97, 97, 97])
    assert not passed
    assert "-3.0% in all" in words and words.endswith("serve without replicas")


@pytest.mark.parametrize(
    "flags",
    [
        "--ep-num-redundant-experts 32 --enable-eplb --eplb-algorithm=deepseek",
        "\\\n  --ep-dispatch-algorithm dynamic \\\n  --init-expert-location 'my files/p.json'",
        "--enable-eplb --eplb-config.num_redundant_experts 32 --eplb-config.use_async false",
        """--enable_eplb --eplb-config '{"num_redundant_experts": 32}'""",
        '--eplb_config="{\\"window_size\\": 4}" --init-expert-location $(ls -t | head -1)',
    ],
)
@pytest.mark.parametrize("rest", ["", " --port 1 -dp 8", "; echo done"])
def test_the_stock_launch_loses_only_eplbs_flags(module, flags, rest):
    start = "A=1 serve ~/eplb-model --enable-expert-parallel"
    assert module("stock_launch").without_replicas(f"{start} {flags}{rest}") == start + rest


def test_a_launch_that_hides_its_flags_needs_a_stock_line(module):
    with pytest.raises(module("engine_process").CheckError, match="--stock-launch"):
        module("stock_launch").without_replicas("./serve.sh")


def test_every_group_must_apply_tables(module):
    groups = [
        {"name": "pp0", "health": "applying", "note": ""},
        {"name": "pp1", "health": "stalled", "note": "rank 3 sends no steps"},
    ]
    assert module("verdicts").on_tables([{"groups": groups}]) == (
        False,
        "group pp1 is stalled: rank 3 sends no steps",
    )


def test_same_step_fails_only_when_ranks_differ(module):
    def verdict(*states):
        groups = [{"name": "g", "same_step": {"state": s, "note": f"it is {s}"}} for s in states]
        return module("verdicts").on_same_step([{"groups": [group]} for group in groups])

    assert verdict("probation", "active", "unprofitable") == (True, "ran in group g")
    assert verdict("probation", "unprofitable") == (
        True,
        "did not run in group g: it is unprofitable",
    )
    assert verdict("active", "latched") == (False, "group g is latched: it is latched")


def test_prompts_read_as_people_save_them(module, tmp_path):
    check = module("check")
    flags = argparse.Namespace(prompts=tmp_path / "prompts.txt", requests=2, rounds=1)
    flags.prompts.write_bytes("\ufeffé\r\n\r\ntwo\r\nthree".encode())
    assert check.rounds_of(flags) == [["é", "two"], ["three", "é"], ["two", "three"]]
    flags.prompts.write_bytes("é".encode("utf-16"))
    with pytest.raises(check.CheckError, match="not UTF-8"):
        check.rounds_of(flags)
