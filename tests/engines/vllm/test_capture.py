"""With vLLM's encoder. Its response classes need its web server's packages, which are left out."""

from capturing import check_capture
from mock_engine import text_in, toy_ids, toy_usage
from vllm.utils.serial_utils import numpy2base64


def answer(body):
    encoded = numpy2base64(toy_ids(text_in(body), body["max_tokens"]).astype("uint8"))
    return {"choices": [{"routed_experts": encoded}], "usage": toy_usage(body)}


def test_capture_reads_the_engines_encoding(folder):
    check_capture(folder, answer, {"data": [{"id": "base", "parent": None}]})
