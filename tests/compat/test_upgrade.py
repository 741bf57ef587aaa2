"""tempod is replaced, and put back, under ranks that never stop routing."""

import contextlib
import functools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from client import Client
from programs import BUILD
from relay import relay
from scenario import HELLO
from shm import changed_hello
from waiting import eventually

THIS = BUILD / "bin/tempod"
OTHER = os.getenv("OTHER_TEMPOD") or THIS


class Load:
    """Steps every client in a thread of its own. Client.play checks each routed id."""

    def __init__(self, clients):
        self.clients, self.on_tables = clients, []
        self.stopping = threading.Event()
        self.running = ThreadPoolExecutor().submit(self.run)

    def run(self):
        while not self.stopping.wait(0.002):
            step = len(self.on_tables)
            self.on_tables.append({client for client in self.clients if client.play(step)})

    def await_only_on_tables(self, clients):
        start = len(self.on_tables)
        eventually(lambda: self.running.done() or set(clients) in self.on_tables[start:])
        assert not self.running.done(), self.running.exception()

    def close(self):
        self.stopping.set()
        self.running.result()


def test_an_upgrade_and_a_rollback_under_load(unstarted, folder):
    daemon = unstarted
    daemon.start(OTHER)
    daemon.ask("policy", "static")
    with contextlib.ExitStack() as stack:

        def client_of(rank, transport="shm", **hello):
            path = daemon.socket
            if hello:
                rewrite = functools.partial(changed_hello, **hello)
                path = stack.enter_context(relay(folder / f"{rank}.sock", path, rewrite))
            return stack.enter_context(Client(path, transport, rank=rank))

        def have_each_fallen_back(times):
            return [rank.fallbacks for rank in daemon.group().connected] == [times] * len(served)

        served = [
            client_of(0),
            client_of(1, "grpc"),
            client_of(2, protocol=1000, addition=b"later fields", client_version="9.0.0"),
        ]
        too_new = client_of(3, oldest_protocol=999, protocol=1000)
        load = stack.enter_context(contextlib.closing(Load([*served, too_new])))
        load.await_only_on_tables(served)

        for restarts, program in enumerate([THIS, OTHER], 1):
            daemon.stop()
            load.await_only_on_tables([])
            daemon.start(program)
            load.await_only_on_tables(served)  # by the policy that the first tempod was given
            eventually(functools.partial(have_each_fallen_back, restarts))
            eventually(lambda: b"999 to 1000 and tempod speaks 1 to" in too_new.stats().link_error)

        ranks = daemon.ask("status")["groups"][0]["connected"]
        assert [rank["client_version"] == "9.0.0" for rank in ranks] == [False, False, True]
        assert {rank["engine"] for rank in ranks} == {HELLO["engine"]}


@pytest.mark.parametrize("transport", ["shm", "grpc"])
def test_a_real_clients_step_times_reach_an_experiment_in_both_spells(daemon, transport):
    with Client(daemon.socket, transport) as client, contextlib.closing(Load([client])) as load:
        load.await_only_on_tables([client])
        timed = set()
        for spell in daemon.experiment(first="nearest", second="static", spell_ms=100):
            timed |= {spell.policy for steps in spell.steps if steps.mean_us > 0}
            if len(timed) == 2:
                break
        assert timed == {"nearest", "static"}
