"""A small expert-parallel network with seeded weights. A rank runs only what its slots hold."""

import torch
import torch.distributed as dist
from torch.nn.functional import layer_norm, silu

RANKS, LAYERS, EXPERTS, SLOTS, TOP_K = 4, 3, 8, 12, 2
MOE_LAYERS = (1, 2)  # layer 0 is dense
VOCABULARY, HIDDEN, FFN = 64, 16, 24
PER_RANK = SLOTS // RANKS


class Network:
    def __init__(self, rank, ranks_per_source):
        generator = torch.Generator().manual_seed(7)

        def weights(*shape):
            return torch.randn(shape, generator=generator, dtype=torch.float64) / shape[-2] ** 0.5

        self.rank = rank
        self.ranks_per_source = ranks_per_source
        self.embedding = weights(VOCABULARY, HIDDEN)
        self.dense = weights(HIDDEN, HIDDEN)
        self.routers = weights(LAYERS, HIDDEN, EXPERTS)
        self.popularity = torch.linspace(1.5, 0, EXPERTS)
        self.checkpoint = (
            weights(LAYERS, EXPERTS, HIDDEN, FFN),
            weights(LAYERS, EXPERTS, FFN, HIDDEN),
        )
        self.head = weights(HIDDEN, VOCABULARY)
        self.phy2log = {}
        self.held = {}

    def place(self, layer, phy2log):
        self.phy2log[layer] = torch.tensor(phy2log)
        mine = self.phy2log[layer].view(RANKS, PER_RANK)[self.rank]
        self.held[layer] = [matrices[layer, mine] for matrices in self.checkpoint]

    def lowest_slots(self, layer, ids, weights=None):
        """The network's own mapper."""
        return (ids[..., None] == self.phy2log[layer]).int().argmax(-1)

    def logits(self, tokens, mapper):
        state = self.embedding[tokens]
        state = state + silu(state @ self.dense)
        for layer in MOE_LAYERS:
            normal = layer_norm(state, [HIDDEN])
            gates, ids = (normal @ self.routers[layer] + self.popularity).softmax(-1).topk(TOP_K)
            inputs = normal.repeat_interleave(TOP_K, 0)
            run = self._all_to_all if self.ranks_per_source == 1 else self._all_reduce
            outputs = run(layer, inputs, mapper(layer, ids, weights=gates.float()).flatten())
            state = state + (outputs.view(-1, TOP_K, HIDDEN) * gates[..., None]).sum(1)
        return state @ self.head

    def _experts(self, layer, inputs, slots):
        up, down = (matrices[slots % PER_RANK] for matrices in self.held[layer])
        return (silu(inputs[:, None] @ up) @ down)[:, 0]

    def _all_to_all(self, layer, inputs, slots):
        slots, order = slots.sort()
        sent = torch.bincount(slots // PER_RANK, minlength=RANKS)
        received = _exchange(sent, [1] * RANKS, [1] * RANKS).tolist()
        arrived = [_exchange(each, sent.tolist(), received) for each in (inputs[order], slots)]
        return _exchange(self._experts(layer, *arrived), received, sent.tolist())[order.argsort()]

    def _all_reduce(self, layer, inputs, slots):
        """Every rank has every token. One on whose replica they differ is lost, or added twice."""
        mine = slots // PER_RANK == self.rank
        outputs = torch.zeros_like(inputs)
        outputs[mine] = self._experts(layer, inputs[mine], slots[mine])
        dist.all_reduce(outputs)
        return outputs


def _exchange(rows, sent, received):
    arrived = rows.new_empty(sum(received), *rows.shape[1:])
    dist.all_to_all_single(arrived, rows, received, sent)
    return arrived
