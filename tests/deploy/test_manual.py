"""The installed man pages and completion, read by man and by the shells themselves."""

import os
import re
import shlex
import subprocess

import pytest
from programs import BUILD, output_of

# What is typed before Tab, and the line that results.
COMPLETIONS = {
    "tempoctl stat": "tempoctl status",
    "tempoctl status --ra": "tempoctl status --ranks",
    "tempoctl policy tok": "tempoctl policy token-lp",
    "tempoctl mode --group a sha": "tempoctl mode --group a shadow",
    "tempoctl place --format trt": "tempoctl place --format trtllm",
    "tempoctl replay /proc/uptim": "tempoctl replay /proc/uptime",
    "tempod --check": "tempod --check-config",
}


def test_every_command_has_a_page_with_every_flag(node):
    listing = output_of(BUILD / "bin/tempoctl", "--help").partition("Subcommands:")[2]
    commands = [("tempoctl", name) for name in re.findall(r"^  (\S+)  ", listing, re.MULTILINE)]
    assert ("tempoctl", "status") in commands
    for program, *command in [("tempod",), ("tempoctl",), *commands]:
        page = node / f"usr/share/man/man1/{'-'.join([program, *command])}.1.gz"
        text = output_of("man", "--local-file", page)
        usage = output_of(BUILD / "bin" / program, *command, "--help")
        assert set(re.findall(r"--[\w-]+", usage)) <= set(re.findall(r"--[\w-]+", text)), page


def typed_into(shell, setup, folder):
    """Types each line and Tab on a terminal. The programs are functions that note their line."""
    lines = [f'{name}() {{ echo {name} "$@" >>lines; }}' for name in ("tempod", "tempoctl")]
    lines += [setup, *(f"{typed}\t" for typed in COMPLETIONS), "exit\n"]
    subprocess.run(
        ["script", "--command", shell, "/dev/null"],
        input="\n".join(lines),
        text=True,
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "xterm"},
        timeout=60,
    )
    return (folder / "lines").read_text().splitlines()


@pytest.fixture
def share(node):
    return shlex.quote(str(node / "usr/share"))


def test_bash_completes(share, tmp_path):
    setup = f"XDG_DATA_DIRS={share}; . /usr/share/bash-completion/bash_completion"
    assert typed_into("bash --norc", setup, tmp_path) == [*COMPLETIONS.values()]


def test_zsh_completes(share, tmp_path):
    setup = f"fpath+={share}/zsh/vendor-completions; autoload compinit; compinit -u"
    assert typed_into("zsh --no-rcs", setup, tmp_path) == [*COMPLETIONS.values()]


def test_fish_completes(share):
    setup = f"for file in {share}/fish/vendor_completions.d/tempo*; source $file; end"
    for typed, line in COMPLETIONS.items():
        offered = output_of("fish", "--no-config", "-c", f"{setup}; complete -C '{typed}'")
        assert offered.split()[0] == line.split()[-1]
