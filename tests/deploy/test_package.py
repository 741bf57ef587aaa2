"""The Debian package, from its installation to its removal."""

import json
import re

from programs import ROOT, output_of
from scratch_root import INSTALL, as_user

CONFIG = "etc/tempod/tempod.toml"
START = f"{as_user('tempod')} tempod --config /{CONFIG} & tempoctl wait"


def test_lintian_finds_nothing(deb):
    output_of("lintian", "--allow-root", "--fail-on", "error,warning", deb)


def test_the_demo_gains(node):
    demo = f"{as_user('bob')} tempod-demo --ranks 4 --steps 8 --json"
    policies = json.loads(node.run(demo))["policies"]
    assert policies["tempo"]["makespan_us"] < policies["uniform"]["makespan_us"]


def test_the_service_is_enabled(node):
    assert node.run("systemctl is-enabled tempod") == "enabled\n"


def test_a_member_of_the_group_gets_tables_with_no_variable(fresh_node):
    for transport in ("", "grpc"):
        output = fresh_node.run(f"{START}; {as_user('alice')} /usr/local/engine {transport}")
        assert 2048 <= int(re.search(r"table: the ranks get (\d+)", output)[1]) < 2400


def test_only_root_steers_and_others_are_kept_out(fresh_node):
    output = fresh_node.run(f"""{START}
        for command in "{as_user("bob")} tempoctl status" "{as_user("alice")} tempoctl status" \\
            "{as_user("alice")} tempoctl mode off" "tempoctl mode off"; do
          $command >&2 && echo allowed || echo refused
        done""")
    assert output.split() == ["refused", "allowed", "refused", "allowed"]


def test_tempoctl_finds_the_calibrator(fresh_node):
    model = {"num_experts": 8, "num_experts_per_tok": 2, "num_hidden_layers": 2}
    model |= {"hidden_size": 128, "moe_intermediate_size": 128, "torch_dtype": "bfloat16"}
    (fresh_node / "config.json").write_text(json.dumps(model))
    fresh_node.run(f"{INSTALL} python3", online=True)
    assert "has no torch" in fresh_node.run("! tempoctl calibrate --model config.json 2>&1")
    fresh_node.run("dpkg --remove tempod")
    assert not (fresh_node / "usr/share/tempod").exists()


def test_it_holds_the_headers_and_the_licences(node):
    for header in (ROOT / "client/include").iterdir():
        assert (node / "usr/include" / header.name).read_text() == header.read_text()
    index = (node / "usr/share/doc/tempod/licenses/INDEX").read_text()
    assert "CLI.hpp" in index and "NOT FOUND" not in index


def test_an_upgrade_replaces_an_untouched_configuration(fresh_node):
    fresh_node.run("dpkg --install /srv/newer.deb")
    assert "from the newer package" in (fresh_node / CONFIG).read_text()


def test_edits_and_choices_outlast_all_but_a_purge(fresh_node):
    fresh_node.run(f"echo '# mine' >>/{CONFIG}; {START}; tempoctl policy metro")
    edited = (fresh_node / CONFIG).read_text()
    for change in ("--install /srv/newer.deb", "--install /srv/tempod.deb"):
        fresh_node.run(f"dpkg --force-confold {change}")
        assert (fresh_node / CONFIG).read_text() == edited
        policies = json.loads(fresh_node.run(f"{START}; tempoctl policy --json"))
        assert policies["default_policy"] == "metro"

    fresh_node.run("dpkg --remove tempod")
    assert not (fresh_node / "usr/bin/tempod").exists()
    assert not (fresh_node / "run/tempod").exists()
    assert (fresh_node / CONFIG).read_text() == edited
    assert (fresh_node / "var/lib/tempod/state").exists()

    fresh_node.run("dpkg --purge tempod")
    assert fresh_node.run("find /etc /usr /var /run -name '*tempo[dc]*'") == ""
