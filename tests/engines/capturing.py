"""Runs the installed `tempoctl capture` against a server made of an engine's own code."""

import json
from pathlib import Path

from mock_engine import TOY_MODEL, MockEngine, saved_requests, serving, toy_requests
from programs import output_of

import tempod


def check_capture(folder, answer, models):
    prompts = [{"prompt": "plain"}, {"messages": [{"role": "user", "content": "a chat"}]}]
    (folder / "prompts.jsonl").write_text("".join(json.dumps(each) + "\n" for each in prompts))
    engine = MockEngine(lambda request: (200, answer(request)), models)
    with serving(engine):
        output_of(
            *(Path(tempod.__file__).parent / "bin/tempoctl", "capture", "--url", engine.url),
            *("--model", TOY_MODEL, "--prompts", folder / "prompts.jsonl"),
            *("--output", folder / "routing", "--max-tokens", 5),
        )
    assert [request["model"] for request in engine.requests] == ["base", "base"]
    assert saved_requests(folder / "routing") == toy_requests(["plain", "a chat"], 5)
