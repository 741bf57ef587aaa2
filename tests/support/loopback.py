"""Free ports, certificates and HTTP, for servers that a test starts on this machine."""

import shutil
import socket
import urllib.request
from pathlib import Path

from programs import output_of
from waiting import TIMEOUT_S


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def free_address() -> str:
    return f"127.0.0.1:{free_port()}"


def fetch(url: str) -> str:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(url, timeout=TIMEOUT_S) as reply:
        return str(reply.read().decode())


def make_certificates(folder: Path, days: int = 30) -> None:
    """Writes a self-signed certificate for 127.0.0.1 that is also the only trusted authority."""
    folder.mkdir(exist_ok=True)
    output_of(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-subj", "/CN=tempod", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-days", days, "-keyout", folder / "tls.key", "-out", folder / "tls.crt"),
    )
    shutil.copy(folder / "tls.crt", folder / "ca.crt")
