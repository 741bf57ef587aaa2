import json
import os
import pty
import select
import signal
import termios

import pytest
from deployment import TEMPOCTL, Engine
from waiting import eventually

ALTERNATE_SCREEN, NORMAL_SCREEN = "\x1b[?1049h", "\x1b[?1049l"


class Top:
    def __init__(self, daemon, **variables):
        self.keyboard, self.terminal = pty.openpty()
        termios.tcsetwinsize(self.terminal, (24, 80))
        self.settings = termios.tcgetattr(self.terminal)
        # With a controlling terminal, Ctrl-C and a new size become signals.
        self.process = daemon.spawn(
            *("setsid", "--ctty", TEMPOCTL, "top", "--socket", daemon.socket),
            stdin=self.terminal,
            stdout=self.terminal,
            env={"TERM": "xterm", **variables},
        )

    def expect(self, text):
        seen = bytearray()

        def found():
            if select.select([self.keyboard], [], [], 0)[0]:
                seen.extend(os.read(self.keyboard, 1 << 16))
            return text.encode() in seen

        eventually(found)
        return seen.decode(errors="replace")

    def press(self, keys):
        os.write(self.keyboard, keys)

    def expect_as_found(self):
        assert "\x1b[?25h" in self.expect(NORMAL_SCREEN)
        eventually(lambda: termios.tcgetattr(self.terminal) == self.settings)


def test_a_pipe_gets_one_plain_frame_or_json(daemon):
    Engine(daemon).apply_tables()
    Engine(daemon, name="other", ranks=1)
    frame = daemon.tempoctl("top").stdout
    assert "█" in frame and "WORST LAYERS" in frame and "other" in frame and "\x1b" not in frame
    assert max(map(len, frame.splitlines())) <= 80
    [group] = json.loads(daemon.tempoctl("top", "--json", "--group", "main").stdout)["groups"]
    assert len(group["model"]["rank_us"]) == 4
    missing = daemon.tempoctl("top", "--once", "--group", "x")
    assert missing.returncode == 1 and "no group x" in missing.stderr


@pytest.mark.parametrize("how", [b"q", b"\x03", signal.SIGTERM])
def test_top_gives_the_terminal_back_even_if_tempod_hangs(daemon, how):
    daemon.process.send_signal(signal.SIGSTOP)
    top = Top(daemon)
    assert ALTERNATE_SCREEN in top.expect("Waiting")
    assert termios.tcgetattr(top.terminal) != top.settings
    top.press(how) if isinstance(how, bytes) else top.process.send_signal(how)
    top.expect_as_found()
    assert top.process.wait(60) == 0


@pytest.mark.parametrize(
    "variables",
    [{"TERM": "no-such-terminal"}, {"LC_ALL": "C"}, {"LINES": "3", "COLUMNS": "10"}],
    ids=["unknown terminal", "ASCII locale", "stale size"],
)
def test_top_draws_its_bars_in_a_poor_environment(daemon, variables):
    Engine(daemon).apply_tables()
    assert "█" * 10 in Top(daemon, **variables).expect("WORST LAYERS")


def test_top_ends_when_its_terminal_closes(daemon):
    top = Top(daemon)
    top.expect("No engine is connected")
    os.close(top.keyboard)
    assert top.process.wait(60) == 0


def test_top_follows_keys_a_new_size_a_suspension_and_a_restart(daemon):
    engine = Engine(daemon).apply_tables()
    Engine(daemon, name="other", ranks=1)
    top = Top(daemon)
    top.expect("WORST LAYERS")
    top.press(b"\x1b[B")
    top.expect("other (launch 1)")
    top.press(b"\x1bOA")  # the up arrow in application mode
    top.expect("main (launch 1)")
    top.press(b"j")
    top.expect("other (launch 1)")
    top.press(b"k")
    termios.tcsetwinsize(top.terminal, (30, 200))
    top.expect("█" * 100)

    top.press(b"\x1a")
    top.expect_as_found()
    os.waitpid(top.process.pid, os.WUNTRACED)
    top.process.send_signal(signal.SIGCONT)
    top.expect(ALTERNATE_SCREEN)

    daemon.kill()
    top.expect("Waiting")
    daemon.start()
    engine.apply_tables()
    top.expect("WORST LAYERS")
