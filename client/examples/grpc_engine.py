"""An engine that speaks only gRPC to tempod, with no tempod library. One process plays both ranks.

pip install grpcio grpcio-tools
PYTHONPATH=proto python client/examples/grpc_engine.py SOCKET
"""

import bisect
import queue
import random
import sys
import threading
import time
import uuid
from collections.abc import Iterable
from typing import Any

import grpc

RANKS, EXPERTS, TOKENS, MOST_STEPS = 2, 3, 2048, 3000
PHY2LOG = [0, 1, 0, 2]  # rank 0 holds experts 0 and 1, and rank 1 holds experts 0 and 2
REPLICAS = [[slot for slot, held in enumerate(PHY2LOG) if held == e] for e in range(EXPERTS)]

pb, services = grpc.protos_and_services("tempod.proto")


def hash_of(words: Iterable[int]) -> int:
    value = 0xCBF29CE484222325
    for word in words:
        value = (value ^ word) * 0x9E3779B97F4A7C15 % 2**64
        value ^= value >> 32
    return value


def epoch_of(phy2log: list[int]) -> int:
    return hash_of(expert % 2**32 for expert in phy2log) | 1


def is_sampled(step: int, every: int) -> bool:
    bits = range(every.bit_length() - 1)
    return all((step >> bit) % 2 == hash_of([step >> bit + 1]) % 2 for bit in bits)


def pick(expert: int, cuts: list[int] | None) -> int:
    slots = REPLICAS[expert]
    if cuts is None:
        return random.choice(slots)
    first = sum(map(len, REPLICAS[:expert]))
    return slots[bisect.bisect_right(cuts[first : first + len(slots)], random.randrange(32768))]


class Rank:
    """No method waits for tempod. A real engine would also attach again when the call ends."""

    def __init__(self, stub: Any, launch: str, rank: int) -> None:
        self.rows: dict[tuple[int, int], Any] = {}
        self.version, self.sample_every, self.lease_end = 0, 1, 0.0
        self.outbox: queue.Queue[Any] = queue.Queue()
        shape = {"layers": 1, "experts": EXPERTS, "slots": len(PHY2LOG), "micro_batches": 1}
        place = {"rank": rank, "ranks": RANKS, "ranks_per_node": RANKS}
        self.send(hello=pb.Hello(protocol=1, group="grpc-example", launch=launch, **place, **shape))
        self.send(placement=pb.Placement(layer=0, phy2log=PHY2LOG))
        updates = stub.Attach(iter(self.outbox.get, None))
        threading.Thread(target=self.listen, args=[updates], daemon=True).start()

    def send(self, **kind: Any) -> None:
        self.outbox.put(pb.RankMessage(**kind))

    def listen(self, updates: Iterable[Any]) -> None:
        try:
            for update in updates:
                self.rows.update({(row.size_class, row.layer): row for row in update.rows})
                self.version, self.sample_every = update.version, update.sample_every
                self.lease_end = time.monotonic() + update.lease_ms / 1000
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.CANCELLED:
                print(f"tempod: {error.details()}", file=sys.stderr)

    def forward(self, step: int, ids: list[int], group_tokens: int) -> tuple[list[int], bool]:
        """Returns the ids' slots, and whether a table chose them."""
        row = self.rows.get((min((group_tokens // RANKS).bit_length(), 15), 0))
        cuts = None
        if row and row.epoch == epoch_of(PHY2LOG) and time.monotonic() < self.lease_end:
            cuts = list(row.cuts)
        if self.outbox.qsize() < 32:  # else tempod is behind or gone, and the step is dropped
            if is_sampled(step, self.sample_every):
                counts = [ids.count(expert) for expert in range(EXPERTS)]
                self.send(step=pb.StepCounts(step=step, group_tokens=group_tokens, counts=counts))
            self.send(ack=pb.Ack(version=self.version, layers_on_table=1 if cuts else 0))
        return [pick(expert, cuts) for expert in ids], cuts is not None


def main(socket: str) -> int:
    with grpc.insecure_channel(f"unix:{socket}") as channel:
        launch = uuid.uuid4().hex
        ranks = [Rank(services.DispatchStub(channel), launch, rank) for rank in range(RANKS)]
        ids = [token % 2 for token in range(TOKENS)]  # expert 1 is busy, so 0 should avoid its rank
        for step in range(MOST_STEPS):
            routed = [rank.forward(step, ids, RANKS * TOKENS) for rank in ranks]
            first = sum(slot < len(PHY2LOG) // RANKS for slots, _ in routed for slot in slots)
            load = f"the ranks get {first} and {RANKS * TOKENS - first} tokens"
            if all(on_table for _, on_table in routed):
                print(f"table: {load}")
                return 0
            if step == 0:
                print(f"baseline: {load}")
            time.sleep(0.01)  # the experts run
    print("no table came", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
