"""Launches an engine with tempod, without it, and without replicas, and compares the three."""

import argparse
import json
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from completions import Output, Server, synthetic_prompts
from engine_process import CheckError, Tempoctl, running
from stock_launch import without_replicas
from verdicts import Verdict, on_outputs, on_same_step, on_tables, on_throughput


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_flags() -> argparse.Namespace:
    example = "make engine-check URL=http://127.0.0.1:8000 LAUNCH='vllm serve MODEL ...'"
    parser = argparse.ArgumentParser("engine-check", description=__doc__, epilog=example)
    add = parser.add_argument
    add("--launch", required=True, help="the launch line, for the shell")
    add("--stock-launch", help="without EPLB or replicas (default: --launch less those flags)")
    add("--url", required=True, help="where it will listen")
    add("--prompts", type=Path, help="UTF-8 text, a prompt on each line (default: synthetic)")
    add("--requests", type=positive, default=512, help="in a round (default: 512)")
    add("--concurrency", type=positive, default=128, help="requests at once (default: 128)")
    add("--max-tokens", type=positive, default=128, help="of a completion (default: 128)")
    add("--rounds", type=positive, default=3, help="that are timed (default: 3)")
    add("--start-timeout", type=positive, default=3600, help="in seconds (default: 3600)")
    add("--logs", type=Path, default=Path("build/engine-check"), help="a folder")
    add("--json", action="store_true", help="print one JSON object")
    flags = parser.parse_args()
    if not flags.launch.strip() or not flags.url.startswith(("http://", "https://")):
        parser.error(f"give the launch line and its http:// address, as in: {example}")
    if re.search(r"\bTEMPOD(_SOCKET)?=", f"{flags.launch} {flags.stock_launch}"):
        parser.error("the check sets TEMPOD and TEMPOD_SOCKET; take them out of the launch line")
    return flags


def rounds_of(flags: argparse.Namespace) -> list[list[str]]:
    """To warm up, to be timed, and to compare. Repeats would hit a prefix cache, so come last."""
    count = flags.requests * (flags.rounds + 2)
    prompts = synthetic_prompts(count)
    if flags.prompts is not None:
        try:
            text = flags.prompts.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise CheckError(f"{flags.prompts} is not UTF-8; save it as that") from None
        if not (lines := [line for line in text.split("\n") if line.strip()]):
            raise CheckError(f"{flags.prompts} has no prompts")
        prompts = [lines[index % len(lines)] for index in range(count)]
    return [prompts[start : start + flags.requests] for start in range(0, count, flags.requests)]


def watched(work: Callable[[], list[Output]], tempoctl: Tempoctl) -> tuple[list[Output], list[Any]]:
    """The work's result, and tempod's status from time to time while it ran."""
    statuses = []
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    while not future.done():
        wait([future], timeout=0.5)
        statuses.append(tempoctl.ask("status"))
    return future.result(), statuses


def check(flags: argparse.Namespace, socket: str) -> dict[str, Verdict]:
    if not (shutil.which("tempod") and shutil.which("tempoctl")):
        raise CheckError("tempod is not on the PATH; install its wheel in the engine's environment")
    stock_launch = flags.stock_launch or without_replicas(flags.launch)
    warm_up, *timed, compared = rounds_of(flags)
    server = Server(flags.url, flags.concurrency, flags.max_tokens)
    tempoctl = Tempoctl(socket)
    flags.logs.mkdir(parents=True, exist_ok=True)

    def engine(name: str, launch: str, switch: str) -> AbstractContextManager[None]:
        if server.answers():
            raise CheckError(
                f"a server already answers at {flags.url}; stop it, or use another port"
            )
        log = flags.logs / f"engine-{name}.log"
        print(f"Launching TEMPOD={switch} {launch}\nIts log is {log}", file=sys.stderr)
        variables = {"TEMPOD": switch, "TEMPOD_SOCKET": socket}
        return running(["bash", "-c", launch], variables, log, server.answers, flags.start_timeout)

    def speeds() -> list[float]:
        server.tokens_per_second(warm_up)
        return [server.tokens_per_second(prompts) for prompts in timed]

    daemon = ["tempod", "--socket", socket]
    # With tempod first, a plugin that cannot serve costs one launch and not three.
    with (
        running(daemon, {}, flags.logs / "tempod.log", tempoctl.answers, 60),
        engine("strict", flags.launch, "strict"),
    ):
        speeds_with = speeds()
        (flags.logs / "status.json").write_text(json.dumps(tempoctl.ask("status"), indent=2))
        outputs_with, as_served = watched(lambda: server.outputs(compared), tempoctl)
        # The default may rightly keep the engine's own split, which proves nothing about outputs.
        tempoctl.ask("policy", "token-lp")
        server.outputs(warm_up)
        outputs_split, statuses = watched(lambda: server.outputs(compared), tempoctl)
    if not (tables := on_tables(statuses)).passed:
        return {"tables": tables}
    with engine("off", flags.launch, "off"):
        speeds_without = speeds()
        outputs_without = server.outputs(compared)
        in_other_batches = server.outputs(compared[::-1])[::-1]
    with engine("stock", stock_launch, "off"):
        speeds_stock = speeds()
    return {
        "tables": tables,
        "same-step": on_same_step(as_served),
        "outputs": on_outputs(outputs_without, in_other_batches, outputs_with),
        "token-lp": on_outputs(outputs_without, in_other_batches, outputs_split),
        "throughput": on_throughput(speeds_stock, speeds_without, speeds_with),
    }


def main() -> None:
    flags = parse_flags()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # stop the engine on the way out
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory() as folder:
            verdicts = check(flags, f"{folder}/tempod.sock")
    except (CheckError, OSError) as error:
        sys.exit(f"engine-check: {error}")
    if flags.json:
        print(
            json.dumps({"version": 1} | {name: each._asdict() for name, each in verdicts.items()})
        )
    else:
        for name, verdict in verdicts.items():
            print(f"{name:<12}{'pass' if verdict.passed else 'FAIL'}  {verdict.words}")
    sys.exit(not all(verdict.passed for verdict in verdicts.values()))


if __name__ == "__main__":
    main()
