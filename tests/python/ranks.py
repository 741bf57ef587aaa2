"""Runs a function as each rank of a gloo group, and a tempod for them."""

import contextlib
import multiprocessing
import os
import signal
import traceback
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from local_daemon import LocalDaemon
from support import PATIENCE_S

# A tiny model's own experts take no time, so it borrows a large one's for the search to pay.
SAME_STEP_CONFIG = """version = 1
refresh_ms = 20
cost = { a = 12, b = 14.78, c = 12, beta = 0.0945 }
"""

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["torch"])


def _rank_main(rank, ranks, port, variables, results, function, arguments):
    os.setpgrp()  # so that what it starts ends with it
    os.environ.clear()
    os.environ.update(variables, GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    try:
        timeout = timedelta(seconds=PATIENCE_S)
        store = dist.TCPStore("127.0.0.1", port, timeout=timeout)
        dist.init_process_group("gloo", store=store, rank=rank, world_size=ranks, timeout=timeout)
        result = function(rank, *arguments)
        dist.barrier()
        results.put((rank, result, None))
    except BaseException:
        results.put((rank, None, traceback.format_exc()))
    signal.pause()


def on_ranks(ranks, function, *arguments):
    """What `function(rank, *arguments)` returns on each rank."""
    store = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    queue = _CONTEXT.Queue()
    shared = (ranks, store.port, dict(os.environ), queue, function, arguments)
    processes = [_CONTEXT.Process(target=_rank_main, args=(rank, *shared)) for rank in range(ranks)]
    results = {}
    try:
        for process in processes:
            process.start()
        while len(results) < ranks:
            rank, results[rank], failure = queue.get(timeout=2 * PATIENCE_S)
            assert failure is None, f"rank {rank}:\n{failure}"
    finally:
        for process in filter(lambda process: process.pid, processes):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.join()
    return [results[rank] for rank in range(ranks)]


class Daemon(LocalDaemon):
    """The tempod beside `tempoctl`, at $TEMPOD_SOCKET."""

    def __init__(self, tempoctl):
        super().__init__(Path(tempoctl).parent, Path(os.environ["TEMPOD_SOCKET"]))

    def group(self):
        [group] = self.ask("status", "--counts")["groups"]
        return group
