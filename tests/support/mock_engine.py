"""A stand-in for an engine's OpenAI endpoints on 127.0.0.1, and a reader of what was captured."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from ssl import SSLContext
from typing import Any

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Ids = NDArray[np.integer[Any]]

# A dense layer, and two of 16 experts, top-2.
TOY_MODEL = Path(__file__).resolve().parents[1] / "python/inputs/toy.json"


def text_in(request: Json) -> str:
    return str(request["messages"][-1]["content"] if "messages" in request else request["prompt"])


def toy_ids(text: str, max_tokens: int) -> Ids:
    """A token for each character, and for each decoded one but the last."""
    random = np.random.default_rng(list(text.encode()))
    ids = random.random((len(text) + max_tokens - 1, 3, 16)).argsort()[:, :, :2]
    ids[:, 0] = 0
    return ids


def toy_usage(request: Json) -> Json:
    prompt, decoded = len(text_in(request)), request["max_tokens"]
    return {"prompt_tokens": prompt, "completion_tokens": decoded, "total_tokens": prompt + decoded}


@dataclass
class MockEngine:
    # From a request to a status and a body. The status 0 hangs up.
    answer: Callable[[Json], tuple[int, Json]]
    models: Json = field(default_factory=lambda: {"data": [{"id": "toy"}]})
    key: str | None = None
    requests: list[Json] = field(default_factory=list)
    url: str = ""

    def reply(self, path: str, authorization: str | None, body: bytes) -> tuple[int, Json]:
        if authorization != (self.key and f"Bearer {self.key}"):
            return 401, {"error": f"Unauthorized: {authorization}"}
        if path == "/v1/models":
            return 200, self.models
        request = json.loads(body or "{}")
        if path != ("/v1/chat/completions" if "messages" in request else "/v1/completions"):
            return 404, {"detail": "Not Found"}
        self.requests.append(request)
        return self.answer(request)


@contextmanager
def serving(engine: MockEngine, tls: SSLContext | None = None) -> Iterator[MockEngine]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = engine.reply(self.path, self.headers["Authorization"], body)
            if status == 0:
                return
            text = json.dumps(answer).encode()
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        def do_POST(self) -> None:
            self.do_GET()

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        engine.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield engine
        finally:
            server.shutdown()
            thread.join()


def saved_requests(folder: Path) -> list[tuple[Any, Any]]:
    """Each request's prompt ids and decoded ids, as lists, sorted."""
    header = json.loads((folder / "capture.json").read_text())
    ids = np.fromfile(folder / "ids.bin", "<i2").reshape(-1, header["layers"], header["top_k"])
    rows, requests = ids.tolist(), []
    for line in (folder / "requests.jsonl").read_text().splitlines():
        request = json.loads(line)
        prompt = request["prompt_tokens"]
        end = prompt + request["decoded_tokens"]
        requests.append((rows[:prompt], rows[prompt:end]))
        del rows[:end]
    assert not rows
    return sorted(requests)


def toy_requests(texts: list[str], max_tokens: int) -> list[tuple[Any, Any]]:
    """What `saved_requests` should find."""
    rows = [(len(text), toy_ids(text, max_tokens).tolist()) for text in texts]
    return sorted((ids[:prompt], ids[prompt:]) for prompt, ids in rows)
