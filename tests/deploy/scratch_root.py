"""A Debian system in a folder. Its commands have their own mounts, processes and loopback."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from programs import output_of

HERE = Path(__file__).parent
CLEAN = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"]
INSTALL = "apt-get install --yes --no-install-recommends"


def as_user(name):
    return f"setpriv --reuid {name} --regid {name} --init-groups"


@dataclass
class Root:
    folder: Path

    def __truediv__(self, path):
        return self.folder / path

    def command(self, script, *, online=False, read_only=None):
        """`read_only` gives, for paths in the root, the folders to show there."""
        steps = [["mount", "-t", "proc", "proc", self / "proc"]]
        for path, folder in (read_only or {}).items():
            steps.append(["mount", "--bind", "--read-only", "--mkdir", folder, self / path])
        if not online:
            steps.append(["ip", "link", "set", "lo", "up"])
        steps.append(["exec", "chroot", self.folder, *CLEAN, "bash", "-eu", "-c", script])
        line = " && ".join(shlex.join(map(str, step)) for step in steps)
        network = [] if online else ["--net"]
        return ["unshare", "--mount", "--pid", "--kill-child", *network, "sh", "-c", line]

    def run(self, script, **options):
        return output_of(*self.command(script, **options))

    def copy_to(self, folder):
        output_of("cp", "--archive", self.folder, folder)
        return Root(folder)
