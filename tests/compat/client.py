"""Today's libtempod, called as a program built against the first release calls it."""

import ctypes
from ctypes import addressof, byref, c_int32, c_uint64, c_void_p, sizeof

import abi
from scenario import COUNTS, GROUP_TOKENS, HELLO, PLACEMENTS
from support import LIBRARY


class Client:
    def __init__(self, socket, transport, **changes):
        self.library = ctypes.CDLL(LIBRARY)
        fields = {**HELLO, "socket": str(socket), **changes}
        config = abi.Config(
            size=sizeof(abi.Config),
            transport=abi.CONSTANTS[f"TEMPOD_TRANSPORT_{transport.upper()}"],
            **{key: each.encode() if type(each) is str else each for key, each in fields.items()},
        )
        self.handle = c_void_p()
        assert self.library.tempod_open(byref(config), byref(self.handle)) == 0
        for layer, row in enumerate(PLACEMENTS):
            self.call("set_placement", layer, (c_int32 * len(row))(*row), len(row), None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.library.tempod_close(self.handle)

    def call(self, name, *arguments):
        assert getattr(self.library, f"tempod_{name}")(self.handle, *arguments) == 0

    def stats(self):
        stats = abi.Stats(size=sizeof(abi.Stats))
        self.call("get_stats", byref(stats))
        return stats

    def begin(self, step):
        self.call("begin_step", c_uint64(step), c_uint64(GROUP_TOKENS), None)

    def play(self, step):
        """Checks every routed id. Returns whether all went by the `static` policy's tables."""
        self.begin(step)
        is_static = True
        for micro_batch, layers in enumerate(COUNTS):
            for layer, (counts, phy2log) in enumerate(zip(layers, PLACEMENTS, strict=True)):
                ids = [expert for expert, count in enumerate(counts) for _ in range(count)]
                slots = self.route(layer, micro_batch, ids)
                assert min(slots) >= 0 and [phy2log[slot] for slot in slots] == ids
                is_static &= slots == [phy2log.index(expert) for expert in ids]
        self.call("end_step", None)
        return is_static

    def route(self, layer, micro_batch, ids):
        values = (c_int32 * len(ids))(*ids)
        batch = abi.Batch(sizeof(abi.Batch), ids=addressof(values), slots=addressof(values))
        batch.id_bytes, batch.tokens, batch.top_k, batch.micro_batch = 4, len(ids), 1, micro_batch
        self.call("route", layer, byref(batch), None)
        return list(values)
