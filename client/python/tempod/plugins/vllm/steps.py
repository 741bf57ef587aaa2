"""Makes each forward pass of the served model a step, outside any graph that the pass replays."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from vllm.distributed.parallel_state import get_tp_group
from vllm.v1.worker.gpu import model_runner

from tempod.plugins.session import Session
from tempod.plugins.vllm.hooks import wrapping
from tempod.plugins.vllm.placements import Placements
from tempod.plugins.vllm.served_model import RouterInput, ServedModel


class Steps:
    """A step opens when the DP ranks have agreed on a batch, and ends with `execute_model`."""

    def __init__(
        self, session: Session, served: ServedModel, placements: Placements, undo: ExitStack
    ) -> None:
        runner = served.runner
        self._session = session
        self._served = served
        self._placements = placements
        self._controller = runner.eplb
        self._context_ranks = runner.parallel_config.prefill_context_parallel_size
        self._tp = get_tp_group()
        self._serving = False
        self._idle = False
        self._pass = ExitStack()
        self._padded_tokens = 0
        undo.enter_context(wrapping(runner, "execute_model", self._execute))
        undo.enter_context(wrapping(model_runner, "dispatch_cg_and_sync_dp", self._sync_dp))
        if served.router_input is RouterInput.CHUNK:
            undo.enter_context(wrapping(runner.eplb, "prepare_forward", self._count_own_chunk))

    def _execute(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._placements.catch_up()
        # vLLM suppresses its EPLB for warm-up and capture.
        self._serving = not (self._controller.suppressed or kwargs.get("is_profile"))
        # An idle rank's batch is all padding, unless it is gathered with the others' tokens.
        self._idle = (
            bool(kwargs.get("dummy_run")) and self._served.router_input is not RouterInput.ALL
        )
        try:
            with self._pass:
                return original(*args, **kwargs)
        finally:
            self._serving = False  # another engine in this process shares `_sync_dp`'s hook

    def _sync_dp(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        batch, across_dp = result = original(*args, **kwargs)
        self._padded_tokens = batch.num_tokens
        if self._serving and batch.num_tokens > 0:
            # Padded for CUDA graphs, but the only total that every rank knows.
            tokens = sum(across_dp.num_tokens_across_dp.tolist()) if across_dp else batch.num_tokens
            tokens *= self._context_ranks
            if self._idle:
                self._session.idle_step(tokens)
            else:
                self._pass.enter_context(self._session.step(tokens))
        return result

    def _count_own_chunk(
        self,
        original: Callable[..., None],
        model_config: Any,
        num_unpadded_tokens: int,
        ubatch_slices: list[Any] | None = None,
    ) -> None:
        """vLLM gives each rank the whole batch's real tokens, so padding in a chunk would count."""
        if ubatch_slices is None:
            original(model_config, self._real_in_chunk(num_unpadded_tokens, self._padded_tokens))
            return
        valid_tokens = self._served.maps.num_unpadded_tokens_tensors
        for valid, part in zip(valid_tokens, ubatch_slices, strict=False):
            real = min(num_unpadded_tokens, part.token_slice.stop) - part.token_slice.start
            valid.fill_(self._real_in_chunk(real, part.num_tokens))

    def _real_in_chunk(self, real: int, padded: int) -> int:
        chunk: int = -(-padded // self._tp.world_size)
        before: int = self._tp.rank_in_group * chunk
        return max(0, min(real - before, chunk))
