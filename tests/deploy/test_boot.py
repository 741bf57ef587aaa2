"""The package under a real systemd, in an emulated machine that has no network."""

import platform

import pytest
from programs import output_of

CHECKS = """\
[Unit]
After=multi-user.target
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate

[Service]
Type=oneshot
ExecStart=bash /srv/booted.sh
StandardOutput=file:/dev/ttyS0
"""


@pytest.mark.boot
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the machine is a PC")
def test_systemd_runs_reloads_restarts_and_upgrades_it(busy_node, roots):
    # This kernel needs no initrd for ext4 on NVMe.
    busy_node.run(
        """cd /tmp
        apt-get download $(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: //p')
        dpkg-deb --fsys-tarfile linux-image*.deb | tar -x -C / ./boot""",
        online=True,
    )
    (kernel,) = (busy_node / "boot").glob("vmlinuz*")
    (busy_node / "etc/systemd/system/checks.service").write_text(CHECKS)
    output_of("mke2fs", "-t", "ext4", "-d", busy_node.folder, roots / "disk", "1G")
    arguments = "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1"
    arguments += " systemd.unit=multi-user.target systemd.wants=checks.service"
    arguments += " init=/lib/systemd/systemd systemd.mask=serial-getty@ttyS0.service"
    console = output_of(
        *("qemu-system-x86_64", "-accel", "tcg", "-m", "1G", "-nodefaults", "-no-reboot"),
        *("-display", "none", "-serial", "stdio", "-kernel", kernel, "-append", arguments),
        *("-drive", f"file={roots}/disk,format=raw,if=none,id=disk,cache=unsafe"),
        *("-device", "nvme,drive=disk,serial=1"),
    )
    print(console)
    assert "ALL PASSED" in console
