"""Where the plugin hooks SGLang. Until a session has started, every hook only passes through."""

import contextlib
import functools
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from tempod.errors import TempodError
from tempod.plugins.decline import UnsupportedError, decline, strict, unknown_version
from tempod.plugins.engine import Engine
from tempod.plugins.sglang import mappers
from tempod.plugins.sglang.hooks import Hook
from tempod.plugins.start import start

# The modules that import SGLang's load late: in another version, that import is a cause to decline.
if TYPE_CHECKING:
    from tempod.plugins.sglang.serving import Serving

Original = Callable[..., Any]

_RUNNER = "model_executor.model_runner.ModelRunner"
_DISPATCH = "eplb.expert_location_dispatch"


class Plugin:
    def __init__(self) -> None:
        self._hooks: list[Hook] = []
        self._mismatch: UnsupportedError | None = None
        self._declined_ray = False
        self._placed_by_eplb = False
        self._looked_up: set[tuple[int, int]] = set()
        self._serving: Serving | None = None

    def register(self) -> None:
        start_hook = None
        try:
            start_hook = Hook(f"{_RUNNER}.initialize", "self ...", self._initialize)
            start_hook.register()
            self._hooks = self._serving_hooks()
        except UnsupportedError as problem:
            self._mismatch = problem  # reported at start-up, so that all ranks decline together
            if start_hook is None or strict():
                _decline_at_once(problem)
        for hook in self._hooks:
            hook.register()

    def _serving_hooks(self) -> list[Hook]:
        return [
            Hook("server_args.ServerArgs.resolve_once", "self ...", self._resolve_flags),
            Hook(
                "eplb.expert_location.ExpertLocationMetadata.logical_to_all_physical",
                "self layer_id logical_expert_id require_global_experts",
                self._look_up_slots,
            ),
            # Unlike `forward`, this ends before a rebalance begins.
            Hook(f"{_RUNNER}._forward_raw", "self forward_batch ...", self._forward),
            Hook(
                "managers.scheduler_components.dp_attn.MLPSyncBatchInfo.all_gather",
                "self ...",
                self._gather_tokens,
            ),
            Hook(
                "layers.moe.topk.resolve_routing_inputs",
                "* layer_id is_draft num_token_non_padded expert_location_dispatch_info",
                self._attach_context,
            ),
            Hook(
                "layers.moe.topk._post_process_topk_ids",
                "topk_ids topk_weights topk_config router_logits layer_id num_token_non_padded"
                " expert_location_dispatch_info ...",
                mappers.capture_weights,
            ),
            Hook(
                f"{_DISPATCH}.topk_ids_logical_to_physical",
                "topk_ids info log2phy_prob",
                mappers.map_ids,
            ),
            Hook(
                f"{_DISPATCH}.topk_ids_logical_to_physical_and_record",
                "topk_ids info load_buffer num_token_non_padded",
                mappers.map_and_record,
            ),
            Hook(
                "layers.moe.topk._biased_grouped_topk_postprocess",
                "topk_ids expert_location_dispatch_info num_token_non_padded cast_to_int64",
                mappers.map_and_mask,
            ),
            Hook(
                "eplb.expert_location.ExpertLocationMetadata.update",
                "self other update_layer_ids",
                self._update_placement,
            ),
            Hook(
                "eplb.eplb_algorithms.rebalance_experts",
                "tokens_per_expert num_physical_experts ...",
                self._choose_placement,
            ),
        ]

    def _resolve_flags(self, original: Original, flags: Any, *args: Any, **kwargs: Any) -> Any:
        """Ray's actors load no plugin, so the launcher has to decline for them."""
        if getattr(flags, "use_ray", False) and not self._declined_ray:
            decline(
                UnsupportedError("SGLang loads no plugin in Ray's actors", "leave out --use-ray")
            )
            self._declined_ray = True
        return original(flags, *args, **kwargs)

    def _initialize(self, original: Original, runner: Any, *args: Any, **kwargs: Any) -> Any:
        """The weights are loaded; the KV cache is not yet sized, and no graph is captured."""
        try:
            result = original(runner, *args, **kwargs)
        except RuntimeError as error:
            _explain_failed_load(error)
            raise
        if not getattr(runner, "is_draft_worker", False):
            self._start(runner)
        return result

    def _look_up_slots(
        self,
        original: Original,
        metadata: Any,
        layer_id: int,
        logical_expert_id: int,
        require_global_experts: bool = False,
    ) -> Any:
        if not require_global_experts:  # else SGLang answers without reading the placement
            self._looked_up.add((layer_id, int(logical_expert_id)))
        return original(metadata, layer_id, logical_expert_id, require_global_experts)

    def _start(self, runner: Any) -> None:
        try:
            from sglang.srt.runtime_context import get_parallel

            group = get_parallel().tp_group
            rank, members = group.rank_in_group, group.ranks
        except (ImportError, AttributeError) as error:
            decline(unknown_version("SGLang", str(error)))
            return
        describe = functools.cache(lambda: self._describe(runner))
        if (session := start(rank, members, describe)) is not None:
            from tempod.plugins.sglang.serving import Serving

            self._serving = Serving(runner, session, describe())
            if session.client.device.type == "cuda":
                torch.cuda.synchronize()  # the passes run on another stream

    def _describe(self, runner: Any) -> Engine:
        if self._mismatch is not None:
            raise self._mismatch
        for hook in self._hooks:
            hook.require_applied()
        try:
            # Now, while the ranks can still decline together.
            importlib.import_module("tempod.plugins.sglang.serving")
            from tempod.plugins.sglang.describe import describe

            return describe(runner, self._placed_by_eplb, self._looked_up)
        except (ImportError, AttributeError) as error:
            raise unknown_version("SGLang", str(error)) from error

    def _forward(
        self, original: Original, runner: Any, forward_batch: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if self._serving is None or runner is not self._serving.runner:
            return original(runner, forward_batch, *args, **kwargs)
        with self._serving.step(forward_batch):
            return original(runner, forward_batch, *args, **kwargs)

    def _gather_tokens(self, original: Original, sync: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(sync, *args, **kwargs)
        if self._serving is not None:
            self._serving.gathered_count = sum(sync.global_num_tokens)
        return result

    def _attach_context(self, original: Original, *, layer_id: int, **inputs: Any) -> Any:
        valid_tokens, info = original(layer_id=layer_id, **inputs)
        if self._serving is not None and info is not None:  # a draft model's routers have no info
            mappers.attach(info, self._serving.route_context(layer_id, valid_tokens))
        return valid_tokens, info

    def _update_placement(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if self._serving is not None:
            self._serving.placement.follow()
        return result

    def _choose_placement(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        self._placed_by_eplb = True
        maps = None if self._serving is None else self._serving.placement.next_maps()
        return maps or original(*args, **kwargs)


def _explain_failed_load(error: RuntimeError) -> None:
    with contextlib.suppress(ImportError, AttributeError):  # then SGLang's own error must do
        from tempod.plugins.sglang.loading import explain_failure

        if (problem := explain_failure(error)) is not None:
            raise TempodError(str(problem)) from error


def _decline_at_once(problem: UnsupportedError) -> None:
    try:
        decline(problem)
    except TempodError as refusal:
        raise SystemExit(str(refusal)) from problem  # SGLang swallows a plugin's exceptions
