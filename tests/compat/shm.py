"""The shared-memory protocol, by the tables of docs/protocol.md."""

import itertools
import re
import struct

from programs import ROOT
from scenario import HELLO, hash_of

PAGE = (ROOT / "docs/protocol.md").read_text()


def table_under(heading):
    lines = re.search(rf"### {heading}\n.*?\n((?:\|[^\n]*\n)+)", PAGE, re.DOTALL)[1].splitlines()
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines[2:]]


class Packet:
    def __init__(self, heading):
        self.names, self.format = [], "<"
        for offset, kind, name, _ in table_under(heading):
            assert int(offset) == struct.calcsize(self.format), f"the page misplaces {name}"
            self.format += {"i32": "i", "u32": "I", "u64": "Q"}.get(kind) or f"{kind[5:-1]}s"
            self.names.append(name)
        self.size = struct.calcsize(self.format)

    def read(self, data):
        values = struct.unpack_from(self.format, data)
        plain = (each.rstrip(b"\0").decode() if type(each) is bytes else each for each in values)
        return dict(zip(self.names, plain, strict=True))

    def write(self, **fields):
        values = (fields[name] for name in self.names)
        return struct.pack(self.format, *(v.encode() if type(v) is str else v for v in values))


HELLO_PACKET, REPLY_PACKET, RECORD = Packet("The hello"), Packet("The reply"), Packet("A record")


def changed_hello(hello, addition=b"", **changes):
    fields = {**HELLO_PACKET.read(hello), "bytes": len(hello) + len(addition), **changes}
    return HELLO_PACKET.write(**fields) + hello[HELLO_PACKET.size :] + addition


class Area:
    def __init__(self, offset, record_bytes, records, body):
        self.offset, self.record_bytes, self.records = offset, record_bytes, records
        self.body = struct.Struct("<" + body)
        self.span = slice(offset, offset + records * record_bytes)
        assert record_bytes == -(-(RECORD.size + self.body.size) // 64) * 64

    def checksum(self, stamp, first, second, body):
        data = self.body.pack(*body) + bytes(-self.body.size % 8)
        return hash_of([stamp, first, second, *struct.unpack(f"<{len(data) // 8}Q", data)])

    def read(self, segment, index=0):
        """The stamp, the two fields and the body. None if it is unwritten, or being written."""
        start = self.offset + index * self.record_bytes
        data = segment[start : start + self.record_bytes]
        head = RECORD.read(data)
        body = list(self.body.unpack_from(data, RECORD.size))
        record = (head["sequence"] // 2, head["first"], head["second"], body)
        is_whole = head["sequence"] % 2 == 0 and head["checksum"] == self.checksum(*record)
        return record if is_whole else None

    def read_all(self, segment):
        records = {index: self.read(segment, index) for index in range(self.records)}
        return {index: record for index, record in records.items() if record}

    def write(self, segment, index, stamp, first, second, body):
        checksum = self.checksum(stamp, first, second, body)
        head = RECORD.write(sequence=2 * stamp, checksum=checksum, first=first, second=second)
        start = self.offset + index * self.record_bytes
        rest = head[8:] + self.body.pack(*body)
        with memoryview(segment)[start : start + 8].cast("Q") as sequence:
            sequence[0] = 2 * stamp - 1
            segment[start + 8 : start + 8 + len(rest)] = rest
            sequence[0] = 2 * stamp


def _areas():
    layers, slots = HELLO["layers"], HELLO["slots"]
    contents = {
        "ack": (1, "Q"),
        "lease": (1, "2Q"),
        "placements": (layers, f"{slots}i"),
        "steps": (16, f"{HELLO['micro_batches'] * layers * HELLO['experts']}I"),
        "times": (128, "2Q"),
        "rows": (16 * layers, f"{slots}H"),
    }
    areas = {
        name: Area(int(offset), int(size), *contents[name])
        for name, *_, offset, size in table_under("The segment")
    }
    assert all(a.span.stop == b.offset for a, b in itertools.pairwise(areas.values()))
    return areas


AREAS = _areas()


def rows_in(segment):
    records = AREAS["rows"].read_all(segment)
    return {divmod(at, HELLO["layers"]): (row[1], row[3]) for at, row in records.items() if row[1]}
