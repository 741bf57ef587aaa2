"""The functions of vLLM's that the plugin wraps, calls or replaces."""

from typing import Any

from vllm.distributed.eplb import async_worker
from vllm.model_executor.layers.fused_moe.router import base_router
from vllm.v1.worker import ubatching
from vllm.v1.worker.gpu import model_runner

from tempod.plugins.decline import unknown_version
from tempod.plugins.vllm.hooks import require_parameters


def require_known_signatures(runner: Any) -> None:
    if not isinstance(runner, model_runner.GPUModelRunner):
        raise unknown_version("vLLM", f"its model runner is {type(runner).__qualname__}")
    eplb = runner.eplb.state
    require_parameters(base_router.BaseRouter._apply_eplb_mapping, "topk_ids")
    require_parameters(
        base_router.eplb_map_to_physical_and_record,
        "topk_ids expert_load_view logical_to_physical_map logical_replica_count record_enabled"
        " num_unpadded_tokens",
    )
    require_parameters(
        base_router.BaseRouter._compute_routing, "hidden_states router_logits", only=False
    )
    require_parameters(ubatching.dbo_current_ubatch_id, "")

    require_parameters(runner.execute_model, "dummy_run is_profile", only=False)
    require_parameters(model_runner.dispatch_cg_and_sync_dp, "num_tokens dp_size", only=False)
    require_parameters(
        runner.eplb.prepare_forward, "model_config num_unpadded_tokens ubatch_slices"
    )

    maps = eplb.model_state_cls
    require_parameters(maps._commit_eplb_maps, "new_physical_to_logical_map")
    require_parameters(maps._commit_eplb_maps_for_layer, "new_physical_to_logical_map layer")
    require_parameters(eplb.rearrange, "is_profile rank_mapping use_last_expert_load")
    require_parameters(eplb.policy.rebalance_experts, "stats old_global_expert_indices")
    require_parameters(
        async_worker.run_rebalance_experts,
        "model_state eplb_state physical_to_logical_map_cpu stream",
    )
    require_parameters(runner.vllm_config.compile_factors, "", only=False)

    for owner, name in (
        (runner.eplb, "suppressed"),
        (eplb, "is_async"),
        (model_runner.DPSyncState, "num_tokens_across_dp"),
    ):
        getattr(owner, name)  # else it would be missed only while serving
