"""Stands between a real shared-memory client and tempod, and rewrites the client's hello."""

import contextlib
import os
import select
import socket
import socketserver
import threading

from shm import HELLO_PACKET


@contextlib.contextmanager
def relay(path, daemon_path, rewrite):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            # Either side may go at any time, and the client then tries again.
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as daemon:
                daemon.connect(str(daemon_path))
                daemon.sendall(rewrite(self.request.recv(4 * HELLO_PACKET.size)))
                _pass_on({daemon: self.request, self.request: daemon})

    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield path
        finally:
            server.shutdown()


def _pass_on(other_end):
    while True:
        for end in select.select(other_end, [], [])[0]:
            data, descriptors, *_ = socket.recv_fds(end, 4096, 1)
            if not data:
                return
            socket.send_fds(other_end[end], [data], descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
