"""Ranks of the first release: they replay its recorded bytes, and then continue in its protocol."""

import itertools
import mmap
import os
import queue
import socket
import threading

import grpc
from api import pb
from scenario import FLAT_COUNTS, GROUP_TOKENS
from shm import AREAS, REPLY_PACKET, changed_hello, rows_in
from support import PATIENCE_S, recorded_bytes, recorded_messages
from waiting import eventually


class RefusedError(Exception):
    pass


class ShmRank:
    def __init__(self, daemon, addition=b"", **changes):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect(str(daemon.socket))
        self.socket.sendall(changed_hello(recorded_bytes("hello.hex"), addition, **changes))
        self.reply, descriptors, *_ = socket.recv_fds(self.socket, 4096, 1)
        reply = REPLY_PACKET.read(self.reply)
        if reply["refusal"]:
            raise RefusedError(reply["refusal"])
        self.protocol = reply["protocol"]
        self.segment = mmap.mmap(descriptors[0], 0)
        os.close(descriptors[0])
        self.stamps = {}

    def replay(self):
        recorded = recorded_bytes("segment.hex")
        assert len(self.segment) == len(recorded)
        for name in ("placements", "steps", "times", "ack"):
            area = AREAS[name]
            records = area.read_all(recorded)
            for index, record in records.items():
                area.write(self.segment, index, *record)
            assert self.segment[area.span] == recorded[area.span]
            self.stamps[name] = itertools.count(max(records.values())[0] + 1)
        self.socket.send(b"!")

    def write(self, name, *record):
        ring, stamp = AREAS[name], next(self.stamps[name])
        ring.write(self.segment, stamp % ring.records, stamp, *record)
        self.socket.send(b"!")

    def send_step(self, step):
        self.write("steps", step, GROUP_TOKENS, FLAT_COUNTS)

    def send_time(self, step, version, nanoseconds):
        self.write("times", step, GROUP_TOKENS, [version, nanoseconds])

    def rows(self):
        return rows_in(self.segment)

    def update(self):
        lease = eventually(lambda: AREAS["lease"].read(self.segment))
        _, version, lease_ms, (every, wants_times) = lease
        return pb.TableUpdate(
            version=version, lease_ms=lease_ms, sample_every=every, wants_times=bool(wants_times)
        )


class GrpcRank:
    def __init__(self, daemon, addition=b"", **changes):
        hello, *self.recorded = recorded_messages("rank_messages.hex")
        if changes or addition:
            message = pb.RankMessage.FromString(hello)
            message.hello.MergeFromString(addition)
            for name, value in changes.items():
                setattr(message.hello, name, value)
            hello = message.SerializeToString()
        self.outbox = queue.Queue()
        self.outbox.put(hello)
        attach = daemon.channel.stream_stream(
            "/tempod.v1.Dispatch/Attach", response_deserializer=pb.TableUpdate.FromString
        )
        updates = attach(iter(self.outbox.get, None), timeout=2 * PATIENCE_S)
        try:
            self.updates = [next(updates)]
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
            raise RefusedError(error.details()) from None
        self.protocol = self.updates[0].protocol
        threading.Thread(target=self.listen, args=[updates], daemon=True).start()

    def listen(self, updates):
        try:
            for update in updates:
                self.updates.append(update)
        except grpc.RpcError:
            self.outbox.put(None)

    def replay(self):
        for message in self.recorded:
            self.outbox.put(message)

    def send(self, **kind):
        self.outbox.put(pb.RankMessage(**kind).SerializeToString())

    def send_step(self, step):
        self.send(step=pb.StepCounts(step=step, group_tokens=GROUP_TOKENS, counts=FLAT_COUNTS))

    def send_time(self, step, version, nanoseconds):
        fields = {"group_tokens": GROUP_TOKENS, "version": version, "nanoseconds": nanoseconds}
        self.send(time=pb.StepTime(step=step, **fields))

    def rows(self):
        rows = {(row.size_class, row.layer): row for each in self.updates for row in each.rows}
        return {place: (row.epoch, list(row.cuts)) for place, row in rows.items() if row.epoch}

    def update(self):
        return self.updates[-1]
