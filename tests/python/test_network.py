"""A real network gives the same logits with tempod as without, whatever happens to tempod."""

import time

import pytest
import torch
import torch.distributed as dist
from moe_network import EXPERTS, LAYERS, MOE_LAYERS, RANKS, SLOTS, TOP_K, VOCABULARY, Network
from ranks import SAME_STEP_CONFIG, Daemon, on_ranks
from support import PATIENCE_S

from tempod.plugins.engine import Engine
from tempod.plugins.start import start

FIRST = [0, 1, 4, 0, 2, 5, 0, 1, 6, 2, 3, 7]
SECOND = [7, 3, 3, 6, 1, 0, 5, 2, 0, 4, 1, 2]  # with two replicas on one rank
TOKENS = 24
FEW_TOKENS = 3  # so that chance decides which experts are active, and searching pays


class Serving:
    """One rank of an engine, which runs each batch with tempod and without."""

    def __init__(self, rank, ranks_per_source, nodes, tokens=TOKENS, divergence=None):
        self.tokens = tokens
        self.source = rank // ranks_per_source
        self.sources = RANKS // ranks_per_source
        self.network = Network(rank, ranks_per_source)
        for layer in MOE_LAYERS:
            self.network.place(layer, FIRST)
        engine = Engine(
            torch.device("cpu"),
            LAYERS,
            EXPERTS,
            SLOTS,
            dict(self.network.phy2log),
            device_group=dist.group.WORLD,
            ranks_per_source=ranks_per_source,
            source_group=dist.group.WORLD,
            divergence=divergence,
            node=f"node {rank * nodes // RANKS}",
        )
        self.session = start(rank, range(RANKS), lambda: engine)
        # The others get their tables from rank 0, so only their picks can show it.
        self.hears_tempod = rank == 0 or ranks_per_source == nodes == 1
        self.disturb = lambda weights: weights  # as tempod sees them; the network keeps its own
        self.steps = 0
        self.searches = 0  # steps in which a layer was searched, as far as this rank hears
        self.on_lowest = {}  # whether each layer's latest picks were all of an expert's first slot

    def step(self):
        self.steps += 1
        idle = self.sources > 1 and self.steps % 8 == 4 + self.source
        generator = torch.Generator().manual_seed(self.steps * RANKS + self.source)
        tokens = torch.randint(VOCABULARY, (0 if idle else self.tokens,), generator=generator)
        with self.session.step():
            logits = self.network.logits(tokens, self._route)
        torch.testing.assert_close(logits, self.network.logits(tokens, self.network.lowest_slots))
        self.searches += self.session.client.stats().layers_searched > 0

    def _route(self, layer, ids, weights):
        slots = self.session.route(layer, ids, weights=self.disturb(weights))
        if len(ids):
            self.on_lowest[layer] = torch.equal(slots, self.network.lowest_slots(layer, ids))
        return slots

    def until(self, what, condition):
        """Serves until it has held on all ranks for ten steps in a row."""
        deadline = time.monotonic() + PATIENCE_S / 3
        streak = 0
        while streak < 10:
            assert time.monotonic() < deadline, f"never saw {what}: {self.session.client.stats()}"
            self.step()
            holds = torch.tensor(int(condition()))
            dist.all_reduce(holds, dist.ReduceOp.MIN)
            streak = streak + 1 if holds else 0

    def has_on_table(self, *layer_counts):
        return not self.hears_tempod or self.session.client.stats().layers_on_table in layer_counts

    def follows_static(self):
        return self.has_on_table(2) and all(self.on_lowest.values())

    def follows_baseline(self):
        return self.has_on_table(0) and not any(self.on_lowest.values())

    def follows_a_split(self):
        return self.has_on_table(1, 2) and not all(self.on_lowest.values())

    def same_step_state(self):
        return self.session.client.stats().same_step

    def has_searched(self, searched):
        return not self.hears_tempod or searched == bool(
            self.session.client.stats().layers_searched
        )

    def follows_same_step(self):
        return self.same_step_state() == "passed" and self.has_searched(True)


def serve_through_everything(rank, tempoctl, ranks_per_source, nodes):
    serving = Serving(rank, ranks_per_source, nodes)
    daemon = Daemon(tempoctl)

    def operator(action, *arguments):
        return action(*arguments) if rank == 0 else None

    serving.until("the baseline before tempod starts", serving.follows_baseline)
    operator(daemon.start)
    for policy in ("static", "tempo", "static", "token-lp", "static"):
        operator(daemon.ask, "policy", policy)
        serving.until(
            policy, serving.follows_static if policy == "static" else serving.follows_a_split
        )
    status = operator(daemon.group)

    for mode, condition in (("shadow", serving.follows_baseline), ("on", serving.follows_static)):
        operator(daemon.ask, "mode", mode)
        serving.until(f"mode {mode}", condition)

    for layer in MOE_LAYERS:  # a layer at a time, as engines do
        serving.network.place(layer, SECOND)
        serving.session.set_placement(layer, SECOND)
        serving.step()
    serving.until("tables for the new placement", serving.follows_static)

    operator(daemon.kill)
    serving.until("the baseline after tempod's death", serving.follows_baseline)
    operator(daemon.start)
    operator(daemon.ask, "policy", "static")
    serving.until("tables from the new tempod", serving.follows_static)
    serving.session.close()
    return status


@pytest.mark.parametrize(
    ("ranks_per_source", "nodes", "connections"),
    [(1, 1, RANKS), (RANKS, 2, 1), (1, 2, 2)],
    ids=["all-to-all", "same tokens", "reduction over two nodes"],
)
def test_logits_never_change(plugin_on, tempoctl, ranks_per_source, nodes, connections):
    status = on_ranks(RANKS, serve_through_everything, tempoctl, ranks_per_source, nodes)[0]
    assert status["health"] == "applying"
    assert len(status["connected"]) == connections  # the reduction reports node by node
    # One source is idle in half of the steps. Tokens that several ranks hold count once.
    least, most = (TOKENS, TOKENS) if ranks_per_source > 1 else (3 * TOKENS, 4 * TOKENS)
    for layer in MOE_LAYERS:
        counted = sum(status["counts"][layer]["logical_count"])
        assert least <= counted / TOP_K / status["steps_recorded"] <= most


def serve_same_step_through_everything(rank, tempoctl, config):
    serving = Serving(rank, RANKS, nodes=1, tokens=FEW_TOKENS)
    daemon = Daemon(tempoctl)

    def operator(action, *arguments):
        return action(*arguments) if rank == 0 else None

    serving.step()
    assert serving.same_step_state() == "probation"
    operator(daemon.start, "--config", config)
    serving.until("same-step, with no one asking for it", serving.follows_same_step)
    assert serving.steps > 32
    status = operator(daemon.group)

    for there, back in [
        (("policy", "tempo"), ("policy", "same-step")),
        (("policy", "uniform"), ("policy", "default")),
        (("mode", "shadow"), ("mode", "on")),
        (("mode", "off"), ("mode", "on")),
    ]:
        operator(daemon.ask, *there)
        serving.until(there, lambda: serving.has_searched(False))
        operator(daemon.ask, *back)
        serving.until(back, serving.follows_same_step)

    for layer in MOE_LAYERS:
        serving.network.place(layer, SECOND)
        serving.session.set_placement(layer, SECOND)
        serving.step()
    serving.until("tables for the new placement", lambda: serving.has_on_table(2))
    serving.until("same-step on the new placement", serving.follows_same_step)

    operator(daemon.kill)
    serving.until("the baseline", lambda: serving.has_on_table(0) and serving.has_searched(False))
    operator(daemon.start, "--config", config)
    serving.until("same-step from the new tempod", serving.follows_same_step)
    serving.session.close()
    return status


@pytest.fixture
def config(tmp_path):
    (tmp_path / "tempod.toml").write_text(SAME_STEP_CONFIG)
    return tmp_path / "tempod.toml"


@pytest.mark.parametrize("transport", ["shm", "grpc", "nccl"])
def test_same_step_never_changes_the_logits(plugin_on, tempoctl, config, monkeypatch, transport):
    monkeypatch.setenv("TEMPOD_TRANSPORT", transport)
    status = on_ranks(RANKS, serve_same_step_through_everything, tempoctl, config)[0]
    assert (status["policy"], status["same_step"]["state"]) == ("same-step", "active")


def serve_held_back(rank, tempoctl, config, cause):
    last = rank == RANKS - 1
    divergence = "its kernels differ" if cause == "divergence" and last else None
    serving = Serving(rank, RANKS, nodes=1, tokens=FEW_TOKENS, divergence=divergence)
    if cause == "weights" and last:
        serving.disturb = lambda weights: weights.nextafter(torch.ones(()))
    daemon = Daemon(tempoctl)
    if rank == 0:
        daemon.start("--config", config)
    serving.until("tables", lambda: serving.steps > 100 and serving.has_on_table(1, 2))
    return serving.same_step_state(), serving.searches, daemon.group()["same_step"]


@pytest.mark.parametrize(
    ("cause", "same_step_state", "state"),
    [("weights", "latched", "latched"), ("divergence", "never", "unavailable")],
)
def test_one_rank_holds_all_to_tables(plugin_on, tempoctl, config, cause, same_step_state, state):
    for ours, searches, shown in on_ranks(RANKS, serve_held_back, tempoctl, config, cause):
        assert (ours, searches, shown["state"]) == (same_step_state, 0, state)
        assert ("its kernels differ" in shown["note"]) == (cause == "divergence")


def serve_with_a_fault(rank, ranks_per_source):
    serving = Serving(rank, ranks_per_source, nodes=1)
    serving.step()
    if ranks_per_source == 1:
        serving.network.place(1, SECOND)  # and tempod is not told
    elif rank == 1:
        serving.session.route = serving.network.lowest_slots  # it falls back alone
    with pytest.raises(AssertionError, match="not close"):
        serving.step()


@pytest.mark.parametrize("ranks_per_source", [1, RANKS])
def test_the_comparison_notices_wrong_routes(plugin_on, ranks_per_source):
    on_ranks(RANKS, serve_with_a_fault, ranks_per_source)
