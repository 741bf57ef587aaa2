"""Today's client works with the first release's tempod, as after a rollback."""

import fcntl
import mmap
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from api import fields_of, pb
from client import Client
from scenario import FLAT_COUNTS, GROUP_TOKENS, HELLO, PLACEMENTS, STATIC_ROWS, STEPS
from shm import AREAS, HELLO_PACKET, REPLY_PACKET, rows_in
from support import PATIENCE_S, recorded_bytes, recorded_messages
from waiting import eventually


@pytest.fixture
def listener(folder):
    with socket.create_server(str(folder / "first.sock"), family=socket.AF_UNIX) as server:
        server.settimeout(PATIENCE_S)
        yield server


def recorded_tables():
    """A sealed segment that holds only what tempod wrote."""
    recorded = recorded_bytes("segment.hex")
    descriptor = os.memfd_create("tempod", os.MFD_ALLOW_SEALING)
    os.ftruncate(descriptor, len(recorded))
    fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW)
    segment = mmap.mmap(descriptor, 0)
    for name in ("lease", "rows"):
        segment[AREAS[name].span] = recorded[AREAS[name].span]
    return descriptor, segment


def play_on_tables(client):
    # A step that is not ended is discarded.
    eventually(lambda: client.begin(0) or client.stats().layers_on_table == len(PLACEMENTS))
    for step in range(STEPS):
        assert client.play(step)


def test_the_page_describes_the_recorded_bytes():
    hello, segment = recorded_bytes("hello.hex"), recorded_bytes("segment.hex")
    defaults = {"ranks_per_source": 1, "ranks_per_reporter": 1, "client_version": "0.1.0"}
    opening = {"magic": "TMPD", "bytes": len(hello), "oldest_protocol": 1, "protocol": 1}
    assert HELLO_PACKET.read(hello) == {**opening, **HELLO, **defaults}
    assert REPLY_PACKET.read(recorded_bytes("reply.hex")) == {"protocol": 1, "refusal": ""}
    assert (HELLO_PACKET.size, AREAS["rows"].span.stop) == (len(hello), len(segment))
    assert [row[3] for row in AREAS["placements"].read_all(segment).values()] == PLACEMENTS
    assert AREAS["steps"].read(segment, 2) == (2, 1, GROUP_TOKENS, FLAT_COUNTS)
    assert rows_in(segment) == STATIC_ROWS


def test_over_shared_memory(listener):
    descriptor, segment = recorded_tables()
    with Client(listener.getsockname(), "shm") as client, listener.accept()[0] as connection:
        hello = HELLO_PACKET.read(connection.recv(4096))
        assert hello.items() >= {**HELLO, "magic": "TMPD", "oldest_protocol": 1}.items()
        socket.send_fds(connection, [recorded_bytes("reply.hex")], [descriptor])
        play_on_tables(client)

        recorded, steps = recorded_bytes("segment.hex"), AREAS["steps"].span
        eventually(lambda: segment[steps] == recorded[steps])
        assert [row[3] for row in AREAS["placements"].read_all(segment).values()] == PLACEMENTS
        version = AREAS["lease"].read(recorded)[1]
        eventually(lambda: (AREAS["ack"].read(segment) or ())[1:] == (version, 3, [0]))
        _, step, tokens, (routed_by, _) = eventually(lambda: AREAS["times"].read(segment, 2))
        assert (step, tokens, routed_by) == (1, GROUP_TOKENS, version)


def test_over_grpc(folder):
    received, updates = [], recorded_messages("table_updates.hex")

    def attach(messages, _):
        received.append(next(messages))
        yield from updates
        for message in messages:
            received.append(message)

    def of_kind(kind, messages):
        parsed = map(pb.RankMessage.FromString, messages)
        return [getattr(each, kind) for each in parsed if each.HasField(kind)]

    calls = {"Attach": grpc.stream_stream_rpc_method_handler(attach)}
    handler = grpc.method_handlers_generic_handler("tempod.v1.Dispatch", calls)
    server = grpc.server(ThreadPoolExecutor(), [handler])
    server.add_insecure_port(f"unix:{folder}/first.sock")
    server.start()
    version = pb.TableUpdate.FromString(updates[-1]).version
    with Client(folder / "first.sock", "grpc") as client:
        play_on_tables(client)
        eventually(
            lambda: len(of_kind("time", received)) == len(of_kind("step", received)) == STEPS
        )
    server.stop(None)

    assert (
        fields_of(of_kind("hello", received)[0]).items() >= {**HELLO, "oldest_protocol": 1}.items()
    )
    for kind in ("placement", "step"):
        assert of_kind(kind, received) == of_kind(kind, recorded_messages("rank_messages.hex"))
    assert {time.version for time in of_kind("time", received)} == {version}


def test_a_protocol_that_the_client_did_not_offer_is_refused(listener):
    descriptor, _ = recorded_tables()
    with Client(listener.getsockname(), "shm") as client, listener.accept()[0] as connection:
        socket.send_fds(connection, [REPLY_PACKET.write(protocol=1000, refusal="")], [descriptor])
        eventually(lambda: b"tempod chose protocol 1000" in client.stats().link_error)
        assert not client.play(0)
