"""One rank while it serves: what a step is, and which layer and micro-batch a route is for."""

from typing import Any

from sglang.srt.model_executor.forward_context import get_forward_context, has_forward_context
from sglang.srt.runtime_context import get_parallel
from torch import Tensor

from tempod.plugins.engine import Engine
from tempod.plugins.session import Session
from tempod.plugins.sglang.mappers import RouteContext
from tempod.plugins.sglang.placement import PlacementFollower


class Serving:
    def __init__(self, runner: Any, session: Session, engine: Engine) -> None:
        self.runner = runner
        self.session = session
        self.placement = PlacementFollower(session, engine.placements)
        self.gathered_count = 0  # over all attention-DP ranks, at the scheduler's latest all-gather
        self._layers = tuple(engine.placements)
        self._attention_dp = get_parallel().attn_dp_size > 1
        self._overlaps = engine.micro_batches > 1

    def step(self, batch: Any) -> Session:
        self.placement.follow_if_touched()
        # Under attention DP, a batch often knows only its own rank's tokens.
        if self._attention_dp:
            return self.session.step(self._attention_dp_tokens(batch))
        return self.session.step(batch.global_num_token_non_padded_cpu or 0)

    def _attention_dp_tokens(self, batch: Any) -> int:
        """In decode the scheduler gathers requests, and speculation runs several tokens of each.

        This is how SGLang sizes its own collectives, so all ranks get the same number.
        """
        if batch.dp_spec_prefill_coordination_applied:
            return 0  # some ranks prefill while others verify, and only those know their width
        width: int = 1 if batch.spec_info is None else batch.spec_info.num_tokens_per_req
        return self.gathered_count * max(width, 1)

    def route_context(self, layer: int, valid_tokens: Tensor | None) -> RouteContext | None:
        if layer not in self._layers:
            return None
        return RouteContext(self.session, layer, self._micro_batch(), valid_tokens)

    def _micro_batch(self) -> int:
        """Two-batch overlap runs each half with an attention back end of its own."""
        if not (self._overlaps and has_forward_context()):
            return 0
        halves = getattr(self.runner.attn_backend, "children", [])
        return int(len(halves) == 2 and get_forward_context().attn_backend is halves[1])
