"""Files of the first release open whole."""

import json
import shutil

import pytest
from api import pb
from daemon import tempoctl
from loopback import free_address
from scenario import HELLO
from support import V1
from v1_ranks import ShmRank


@pytest.fixture
def configured(unstarted, folder):
    shutil.copy(V1 / "profile.json", folder)
    settings = (V1 / "tempod.toml").read_text()
    for port in (7433, 9433):
        settings = settings.replace(f"127.0.0.1:{port}", free_address())
    unstarted.config.write_text(settings)
    return unstarted


def test_the_configuration_and_its_profile(configured):
    configured.start()
    rank, other = ShmRank(configured), ShmRank(configured, group="other")
    assert rank.update().lease_ms == other.update().lease_ms == 50000
    groups = [(each.policy, each.mode, each.profile.name) for each in configured.status().groups]
    assert groups == [("nearest", "shadow", "frozen-profile"), ("static", "off", "configuration")]

    snapshot = configured.call("GetSnapshot", pb.GroupRequest(group="frozen"), pb.Snapshot)
    assert list(snapshot.speeds) == [1, 1, 0.8, 0.5]
    written = json.loads((V1 / "profile.json").read_text())
    assert json.loads(snapshot.profile_json).items() >= written.items()


def test_the_state(configured, folder):
    shutil.copy(V1 / "state.json", folder)
    configured.start()
    ranks = [ShmRank(configured, group=name) for name in ("frozen", "other")]
    groups = configured.status().groups
    assert len(groups) == len(ranks)
    assert [
        (each.policy, dict(each.layer_policies), each.mode, each.frozen) for each in groups
    ] == [
        ("token-lp", {1: "static"}, "on", False),
        ("uniform", {}, "shadow", True),
    ]


def test_the_recording():
    report = tempoctl("replay", V1 / "recording.tempod", "--placement", V1 / "placement.json")
    assert "recording of 4 steps" in report["workload"] and "cut short" not in report["workload"]
    for key in ("layers", "experts", "ranks", "ranks_per_node", "slots"):
        assert report[key] == HELLO[key]
    assert (report["baseline"], report["top_k"], report["tokens_per_rank"]) == ("nearest", 1, 13)
    assert (report["cost"]["b"], report["cost"]["beta"]) == (1.16, 0.00841)


def test_the_placement(folder):
    first, again = V1 / "placement.json", folder / "placement.json"
    inputs = ["--counts", V1 / "recording.tempod", "--from", first]
    tempoctl("place", *inputs, "--max-moves", 0, "--output", again)
    assert json.loads(again.read_text()) == json.loads(first.read_text())
