"""The container file and the sidecar, with namespaces in place of a container engine."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from programs import ROOT
from scratch_root import as_user

SIDECAR = yaml.safe_load((ROOT / "deploy/kubernetes/sidecar.yaml").read_text())


def instruction(name):
    text = (ROOT / "deploy/container/Containerfile").read_text()
    text = re.sub(r"^ *#.*\n|\\\n", "", text, flags=re.MULTILINE)
    (found,) = re.findall(rf"^{name} (.*)", text, re.MULTILINE)
    return found


def in_container(command):
    user, group = instruction("USER").split(":")
    ids = f"--reuid {user} --regid {group} --clear-groups --no-new-privs --bounding-set -all"
    return f"exec env {instruction('ENV')} setpriv {ids} {shlex.join(command)}"


@pytest.fixture(scope="module")
def image(debian, roots, deb):
    root = debian.copy_to(roots / "image")
    script = instruction("RUN").removeprefix("--mount=type=bind,target=/mnt")
    root.run(script, online=True, read_only={"mnt": deb.parent})
    return root


def test_the_sidecar_fits_kubernetes_schema():
    kubernetes_validate.validate(SIDECAR, "1.29", strict=True)


def test_the_image_has_no_systemd(image):
    assert not (image / "usr/bin/systemctl").exists()


def test_the_sidecar_serves_an_engine_that_shares_only_its_folder(image, node):
    (sidecar,) = SIDECAR["spec"]["template"]["spec"]["initContainers"]
    # What a tempod that was killed while it wrote its state leaves behind.
    (image / "run/tempod/tempod.sock.state.tmp1").touch()
    start = in_container(json.loads(instruction("ENTRYPOINT")) + sidecar["args"])
    with subprocess.Popen(image.command(start)) as container:
        try:
            volume = {"run/tempod": image / "run/tempod"}
            engine = node.run(f"{as_user('bob')} /usr/local/engine", read_only=volume)
            assert "table: " in engine
            image.run(in_container(sidecar["livenessProbe"]["exec"]["command"]))
            image.run(in_container(json.loads(instruction("HEALTHCHECK").removeprefix("CMD"))))
            image.run(in_container(["tempoctl", "mode", "shadow"]))

            first = Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text()
            os.kill(int(first), signal.SIGTERM)
            assert container.wait(60) == 0
        finally:
            container.kill()
