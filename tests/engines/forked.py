"""Runs a function on several ranks, forked so that the engine is imported only once."""

import gc
import multiprocessing
import multiprocessing.connection
import os
import sys
import traceback

import pytest

_DEADLINE_S = 600


def on_forked_ranks(count, work):
    """Calls `work(rank)` in each process. The first failure ends them all, and fails the test."""
    gc.freeze()  # engines collect garbage as they load, which would copy all that was imported
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=_run, args=(work, rank)) for rank in range(count)]
    for process in processes:
        process.start()
    try:
        running = {process.sentinel: rank for rank, process in enumerate(processes)}
        while running:
            ended = multiprocessing.connection.wait(running, _DEADLINE_S)
            if not ended:
                pytest.fail(f"ranks {list(running.values())} hang")
            for rank in map(running.pop, ended):
                processes[rank].join()
                if processes[rank].exitcode != 0:
                    pytest.fail(f"rank {rank} failed; see its standard error", pytrace=False)
    finally:
        for process in processes:
            process.kill()
            process.join()


def _run(work, rank):
    status = 1
    try:
        work(rank)
        status = 0
    except BaseException:
        print(f"rank {rank}: {traceback.format_exc()}", file=sys.stderr)
    sys.stderr.flush()
    os._exit(status)  # an engine's threads and groups would hold up an orderly exit
