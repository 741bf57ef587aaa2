import json
import re
import socket
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from deployment import PROMTOOL, TEMPOD, Engine, run
from loopback import fetch, free_address
from programs import BUILD, ROOT
from waiting import eventually

ALERTS = ROOT / "deploy/monitoring/alerts.yml"
DASHBOARD = ROOT / "deploy/monitoring/dashboard.json"
AWKWARD = 'a"}\\n\\'


def names_in(text):
    return set(re.findall(r"\btempod_[a-z_]+", text))


def exported_names(daemon):
    return names_in(" ".join(series.partition("{")[0] for series in daemon.samples()))


def test_promtool_accepts_a_scrape_and_it_agrees_with_status(daemon):
    assert run(PROMTOOL, "check", "metrics", input=daemon.scrape()).returncode == 0
    engine = Engine(daemon).apply_tables()
    Engine(daemon, launch="2", ranks=1)
    Engine(daemon, name=AWKWARD, ranks=1)

    def agrees():
        samples, status = daemon.samples(), engine.status()
        expected = {
            'tempod_group_launches{group="main"}': 2,
            'tempod_group_ranks_connected{group="main"}': 4,
            'tempod_group_steps_recorded_total{group="main"}': status["steps_recorded"],
            'tempod_group_solve_duration_seconds_count{group="main"}': status["solves"],
            'tempod_group_modelled_gain_ratio{group="main"}': status["modelled_gain"],
            r'tempod_group_health{group="a\"}\\n\\",health="incomplete"}': 1,
        }
        return {series: samples.get(series) for series in expected} == pytest.approx(expected)

    eventually(agrees)
    assert daemon.samples()['tempod_group_gap_to_bound_ratio{group="main"}'] >= 0
    checked = run(PROMTOOL, "check", "metrics", input=daemon.scrape())
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("command", [("mode", "shadow"), ("mode", "off"), ("freeze",)])
def test_ranks_keep_up_with_the_version_while_held_so_that_none_is_called_lagging(daemon, command):
    engine = Engine(daemon).apply_tables()
    assert daemon.tempoctl(*command).returncode == 0
    engine.play(32)
    version = engine.status()["table_version"]
    applied = 'tempod_rank_applied_version{group="main",rank="3"}'
    engine.play_until(lambda: daemon.samples()[applied] >= version)


def test_the_manual_lists_every_metric_and_alerts_and_dashboard_name_no_other(daemon):
    Engine(daemon).apply_tables()
    Engine(daemon, name="same", same_tokens=True)
    late = {"tempod_group_gap_to_bound_ratio", "tempod_group_same_step"}
    eventually(lambda: late <= exported_names(daemon))
    exported = exported_names(daemon)
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert names_in(manual) == exported
    assert names_in(ALERTS.read_text() + DASHBOARD.read_text()) <= exported
    assert set(re.findall(r"Tempod\w+", ALERTS.read_text())) == set(
        re.findall(r"Tempod\w+", manual)
    )


def test_alerts_fire_when_they_should():
    for command in [("check", ALERTS), ("test", ROOT / "tests/monitoring/alerts_test.yml")]:
        finished = run(PROMTOOL, command[0], "rules", command[1])
        assert finished.returncode == 0, finished.stdout + finished.stderr


def test_prometheus_finds_data_for_every_query_of_the_dashboard(daemon, folder, spawn):
    address = free_address()
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [
            {"job_name": "tempod", "static_configs": [{"targets": [daemon.metrics]}]}
        ],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    spawn(
        BUILD / "prometheus/prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    )

    def ask(path, **arguments):
        try:
            return json.loads(fetch(f"http://{address}/api/v1/{path}?{urlencode(arguments)}"))[
                "data"
            ]
        except urllib.error.URLError as error:
            assert getattr(error, "code", 503) == 503, (arguments, error.read())  # still starting
            return {}

    def query(text):
        text = re.sub(r"\$(instance|group)", ".*", text).replace("$__rate_interval", "1m")
        return [each["metric"] for each in ask("query", query=text).get("result", [])]

    engine = Engine(daemon, name=AWKWARD).apply_tables()
    assert daemon.tempoctl("freeze").returncode == 0
    assert eventually(lambda: query("tempod_group_frozen == 1"))[0]["group"] == AWKWARD
    engine.play_until(lambda: query('ALERTS{alertname="TempodLeftPaused"}'))
    assert daemon.tempoctl("resume").returncode == 0

    dashboard = json.loads(DASHBOARD.read_text())
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            # A group is not in every state at once.
            expression = target["expr"].replace("== 1", "== bool 1")
            series = engine.play_until(lambda e=expression: query(e))
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= series[0].keys()
    for variable in dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert label in query(selector)[0]
    assert {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"}


def test_tables_flow_during_a_storm_of_scrapes_and_tempod_stops_in_one(daemon):
    engine = Engine(daemon)
    host, port = daemon.metrics.split(":")
    with socket.create_connection((host, port)), ThreadPoolExecutor(8) as pool:
        scrapes = [pool.submit(daemon.scrape) for _ in range(1000)]
        engine.apply_tables()
        assert all("tempod_build_info" in scrape.result() for scrape in scrapes[:20])
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        pool.shutdown(cancel_futures=True)
    daemon.start()
    assert "tempod_build_info" in daemon.scrape()


def test_a_taken_port_is_named(daemon, folder):
    second = run(TEMPOD, "--socket", folder / "second", "--metrics", daemon.metrics)
    assert second.returncode == 1
    assert f"cannot serve metrics at {daemon.metrics}" in second.stderr
    assert "Address already in use" in second.stderr
