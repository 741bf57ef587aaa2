"""The systemd unit, with no systemd running. test_boot.py runs it under one."""

import re

from programs import ROOT
from scratch_root import as_user

UNIT = (ROOT / "deploy/systemd/tempod.service").read_text()


def settings(key):
    return re.findall(rf"^{key}=(.*)", UNIT, re.MULTILINE)


def calls_in(root, names):
    calls = {name for name in names if not name.startswith("@")}
    for group in set(names) - calls:
        listing = root.run(f"systemd-analyze syscall-filter {group}")
        calls |= calls_in(root, re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE))
    return calls


def allowed_calls(root):
    allow, deny = settings("SystemCallFilter")
    return calls_in(root, allow.split()) - calls_in(root, deny.removeprefix("~").split())


def test_systemd_finds_no_fault_in_it(node):
    assert node.run("systemd-analyze verify --man=no tempod.service 2>&1") == ""


def test_its_exposure_is_at_most_2(node):
    report = node.run("systemd-analyze security --offline=true tempod.service")
    assert float(re.search(r"exposure level for tempod.service: ([\d.]+)", report)[1]) <= 2.0


def test_its_sandbox_allows_all_that_tempod_does(busy_node):
    (start,) = settings("ExecStart")
    busy_node.run(f"""
        NOTIFY_SOCKET=/run/notify WATCHDOG_USEC=20000000 \\
          strace -D -f -o /tmp/trace -u tempod {start} 2>/tmp/log &
        bash /srv/workload.sh
        kill -HUP $!
        timeout 60 sh -c 'until grep -q reloaded /tmp/log; do sleep 0.1; done'
        kill $!
        wait $!""")
    trace = (busy_node / "tmp/trace").read_text()

    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    assert {"memfd_create", "fsync", "accept4"} <= calls
    assert calls - allowed_calls(busy_node) == set()

    (families,) = settings("RestrictAddressFamilies")
    assert set(re.findall(r"socket(?:pair)?\((\w+)", trace)) <= set(families.split())
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)
    written = re.findall(r'openat\(AT_FDCWD, "(.*)/[^/]*", O_(?:WRONLY|RDWR)', trace)
    assert set(written) == {"/run/tempod", "/var/lib/tempod"}


def test_its_reload_fails_on_a_bad_configuration(fresh_node):
    check = f"{as_user('tempod')} {settings('ExecReload')[0]}"
    assert "valid" in fresh_node.run(check)
    assert "typo" in fresh_node.run(f"echo 'typo = 1' >>/etc/tempod/tempod.toml; ! {check} 2>&1")
