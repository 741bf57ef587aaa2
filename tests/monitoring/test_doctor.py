import json
import os
import shlex
import shutil
import signal

import pytest
from deployment import EXPERTS, TEMPOCTL, Engine, run
from loopback import free_address, make_certificates
from waiting import eventually


def found(finished):
    report = json.loads(finished.stdout)
    assert finished.returncode == (0 if report["ok"] else 1)
    # This one depends on whether the machine has a tempod of its own.
    return {each["check"]: each for each in report["findings"] if each["check"] != "wrong_socket"}


def doctor(address, program=TEMPOCTL, **options):
    return found(run(program, "doctor", "--json", "--socket", address, **options))


def test_each_way_to_miss_tempod_is_told_apart(daemon, folder):
    assert doctor(daemon.socket).keys() == {"no_groups"}
    assert doctor(folder / "none").keys() == {"no_daemon"}
    assert doctor(folder).keys() == {"not_a_socket"}
    assert doctor("tcp://nowhere").keys() == {"bad_address"}
    daemon.process.send_signal(signal.SIGSTOP)
    assert doctor(daemon.socket).keys() == {"no_answer"}
    daemon.kill()
    assert doctor(daemon.socket).keys() == {"stale_socket"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a command as another user")
def test_a_user_without_permission_is_told_so(daemon, folder):
    program = shutil.copy(TEMPOCTL, folder)
    folder.chmod(0o755)
    for mode in (0o600, 0o666):  # kept out by the file, and then by tempod
        daemon.socket.chmod(mode)
        assert doctor(daemon.socket, program, user=54321, group=54321).keys() == {"no_permission"}


def test_errors_fail_warnings_fail_if_strict_and_a_fix_can_be_pasted(daemon):
    engine = Engine(daemon, name="it's").apply_tables()
    assert daemon.tempoctl("doctor").returncode == 0
    assert daemon.tempoctl("doctor", "--strict").returncode == 1  # the profile is not measured
    for command, check in [(("mode", "shadow"), "mode"), (("freeze",), "frozen")]:
        assert daemon.tempoctl(*command).returncode == 0
        fix = doctor(daemon.socket)[check]["fix"].removeprefix("Run: tempoctl ")
        assert daemon.tempoctl(*shlex.split(fix)).returncode == 0
        assert check not in doctor(daemon.socket)

    engine.ranks.pop().kill()
    engine.play_until(lambda: "incomplete" in doctor(daemon.socket))
    report = daemon.tempoctl("doctor")
    assert report.returncode == 1
    assert "rank 3 is not" in " ".join(report.stdout.split())


def test_a_silent_layer_and_a_lack_of_replicas(daemon):
    Engine(daemon, name="bare", slots=EXPERTS)
    engine = Engine(daemon)
    engine.live_layers -= 1
    silent = engine.play_until(lambda: doctor(daemon.socket).get("silent"))
    assert silent["group"] == "main" and "layers 2," in silent["problem"]
    assert doctor(daemon.socket)["no_replicas"]["group"] == "bare"


def test_fallbacks_and_dropped_steps_reach_doctor_and_the_metrics(daemon):
    engine = Engine(daemon).apply_tables()
    daemon.kill()
    daemon.start()
    engine.play_until(lambda: daemon.samples().get('tempod_group_fallbacks_total{group="main"}'))
    assert "fallbacks" in doctor(daemon.socket)

    engine.apply_tables()
    engine.ranks.pop()  # it stays connected, and steps no more
    engine.play_until(lambda: "dropped_steps" in doctor(daemon.socket))
    eventually(lambda: daemon.samples()['tempod_group_steps_dropped_total{group="main"}'] > 64)


def test_certificates_near_their_end_or_of_another_authority(daemon, folder):
    make_certificates(folder / "short", days=2)
    make_certificates(folder / "other", days=90)
    address = free_address()
    daemon.kill()
    daemon.start("--listen", address, "--tls", folder / "short")

    def with_tls(name):
        return doctor(f"tcp://{address}", env={"TEMPOD_TLS": folder / name})

    assert "expires in 2.0 days" in with_tls("short")["certificate"]["problem"]
    assert with_tls("other").keys() == {"no_answer"}
    assert with_tls("missing").keys() == {"bad_address"}
