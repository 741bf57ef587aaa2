import torch
from capturing import check_capture
from mock_engine import text_in, toy_ids, toy_usage
from sglang.srt.entrypoints.openai import protocol
from sglang.srt.entrypoints.openai.utils import process_routed_experts_from_ret
from sglang.srt.managers.detokenizer_manager import DetokenizerManager


def answer(body):
    is_chat = "messages" in body
    request = (protocol.ChatCompletionRequest if is_chat else protocol.CompletionRequest)(**body)
    ids = torch.tensor(toy_ids(text_in(body), body["max_tokens"]), dtype=torch.int32)
    [encoded] = DetokenizerManager._b64_encode_per_request([ids])
    returned = process_routed_experts_from_ret({"meta_info": {"routed_experts": encoded}}, request)
    text = {"message": {"role": "assistant", "content": "..."}} if is_chat else {"text": "..."}
    return (protocol.ChatCompletionResponse if is_chat else protocol.CompletionResponse)(
        id="0",
        model=request.model,
        choices=[{"index": 0, "finish_reason": "length", **text}],
        usage=toy_usage(body),
        sglext=protocol.SglExt(routed_experts=returned),
    ).model_dump(mode="json")


def test_capture_speaks_the_engines_protocol(folder):
    cards = [protocol.ModelCard(id="base"), protocol.ModelCard(id="adapter", parent="base")]
    check_capture(folder, answer, protocol.ModelList(data=cards).model_dump(mode="json"))
