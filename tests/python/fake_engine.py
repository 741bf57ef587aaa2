"""An OpenAI-style server on a real client.

Usage: fake_engine.py PORT honest|corrupt|corrupt-when-split|unplugged [--enable-eplb]
"""

import json
import math
import os
import subprocess
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

port, behaviour, *eplb = sys.argv[1:]
print("with EPLB" if eplb else "without EPLB", flush=True)
plugged = os.environ["TEMPOD"] == "strict" and behaviour != "unplugged"


def step_for_ever():
    ids = torch.tensor([[0, 1], [0, 2]])
    for step in range(1, 10**9):
        for client in clients:
            client.begin_step(step)
            client.route(0, ids)
            client.end_step()
        time.sleep(0.005)


if plugged:
    import torch

    from tempod import Client

    shape = {"ranks": 2, "layers": 1, "experts": 3, "slots": 4, "device": "cpu"}
    clients = [Client(launch="fake", rank=rank, **shape) for rank in range(2)]
    for client in clients:
        client.set_placement(0, [0, 1, 0, 2])
    threading.Thread(target=step_for_ever, daemon=True).start()


def corrupts():
    if behaviour == "corrupt-when-split":
        [group] = json.loads(subprocess.check_output(["tempoctl", "status", "--json"]))["groups"]
        return group["policy"] == "token-lp"
    return behaviour == "corrupt"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply({"data": [{"id": "fake"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        length = request["max_tokens"]
        if "logprobs" in request:
            while plugged and not all(client.stats().applied_version for client in clients):
                time.sleep(0.01)
            time.sleep(0.15 * plugged)
        odds = 0.6 if plugged and corrupts() else 0.9
        tokens = [str(zlib.crc32(request["prompt"].encode(), n)) for n in range(length)]
        top = [{token: math.log(odds), "other": math.log(1 - odds)} for token in tokens]
        logprobs = {"tokens": tokens, "top_logprobs": top} if "logprobs" in request else None
        self.reply({"choices": [{"logprobs": logprobs}], "usage": {"completion_tokens": length}})

    def reply(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
