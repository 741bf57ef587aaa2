"""Load for an OpenAI-style server: greedy completions of a fixed length."""

import http.client
import json
import random
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from engine_process import CheckError

# For each position, the token that was chosen and the log-probabilities of the likeliest.
Output = list[tuple[str, dict[str, float]]]

_TASKS = ("Explain", "Write a story about", "Write Python code about", "List open problems in")
_TOPICS = ("tides", "prime numbers", "bread", "chess", "contract law", "malaria", "jazz", "rust")
_READERS = ("a child", "an engineer", "a historian", "a reader in French", "a sceptic")


def synthetic_prompts(count: int) -> list[str]:
    pick = random.Random(0).choice
    return [f"{n}. {pick(_TASKS)} {pick(_TOPICS)}, for {pick(_READERS)}.\n" for n in range(count)]


class Server:
    def __init__(self, url: str, concurrency: int, max_tokens: int) -> None:
        self._url = url.rstrip("/").removesuffix("/v1")
        self._concurrency = concurrency
        self._max_tokens = max_tokens
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def answers(self) -> bool:
        try:
            self._ask("models", None, timeout_s=5)
        except CheckError as error:
            if isinstance(error.__cause__, urllib.error.HTTPError) and error.__cause__.code < 500:
                raise
            return False
        return True

    def tokens_per_second(self, prompts: list[str]) -> float:
        started = time.monotonic()
        replies = self._complete(prompts, {})
        tokens: int = sum(reply["usage"]["completion_tokens"] for reply in replies)
        return tokens / (time.monotonic() - started)

    def outputs(self, prompts: list[str]) -> list[Output]:
        found = [
            each["choices"][0]["logprobs"] for each in self._complete(prompts, {"logprobs": 5})
        ]
        if not all(each and each["tokens"] for each in found):
            raise CheckError("the server gave no logprobs, so outputs cannot be compared")
        return [list(zip(each["tokens"], each["top_logprobs"], strict=True)) for each in found]

    def _complete(self, prompts: list[str], options: dict[str, int]) -> list[Any]:
        request = {
            "model": self._ask("models", None)["data"][0]["id"],
            "temperature": 0,
            "max_tokens": self._max_tokens,
            "ignore_eos": True,
            **options,
        }
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            return list(
                pool.map(lambda text: self._ask("completions", request | {"prompt": text}), prompts)
            )
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _ask(self, path: str, body: object, timeout_s: float = 600) -> Any:
        url = f"{self._url}/v1/{path}"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
        try:
            with self._opener.open(request, timeout=timeout_s) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            raise CheckError(f"{url} answered {error.code}: {error.read(300)!r}") from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise CheckError(f"{url} failed: {error}") from error
