from pathlib import Path

from programs import BUILD

V1 = Path(__file__).resolve().parent / "v1"
LIBRARY = BUILD / "lib/libtempod.so.1"
PATIENCE_S = 60


def recorded_bytes(name):
    data = bytearray()
    for line in (V1 / name).read_text().splitlines():
        offset, digits = line.split(":")
        data += bytes(int(offset) - len(data)) + bytes.fromhex(digits)
    return bytes(data)


def recorded_messages(name):
    return [bytes.fromhex(line) for line in (V1 / name).read_text().splitlines()]
