"""What tempod is told about a vLLM model and its ranks."""

from typing import Any

import vllm
from vllm import envs
from vllm.config import CompilationMode
from vllm.distributed.parallel_state import get_ep_group, get_pp_group, get_tp_group

from tempod.plugins import drift
from tempod.plugins.decline import UnsupportedError
from tempod.plugins.engine import Engine, ExpertShape, expert_shape
from tempod.plugins.vllm.hooks import unknown_vllm
from tempod.plugins.vllm.target import Target, Tokens


def describe_engine(runner: Any) -> Engine:
    target = Target.of(runner)
    model, pp = target.maps.model, get_pp_group()
    if model.num_physical_experts == model.num_logical_experts:
        raise UnsupportedError(
            "no expert has a second replica, so there is nothing to dispatch",
            f"add --eplb-config.num_redundant_experts {get_ep_group().world_size}",
        )
    if target.maps.logical_to_physical_map.is_inference():
        raise unknown_vllm("changes to its EPLB maps cannot be watched")
    source = _ranks_with_same_tokens(target.tokens)
    return Engine(
        device=runner.device,
        layers=len(target.layers),
        experts=model.num_logical_experts,
        slots=model.num_physical_experts,
        placements=dict(enumerate(target.maps.physical_to_logical_map.tolist())),
        device_group=get_ep_group().device_group,
        ranks_per_source=source.world_size if source else 1,
        source_group=source.device_group if source else None,
        drift=drift_of_launch(runner.vllm_config),
        micro_batches=len(target.maps.num_unpadded_tokens_tensors),
        shape=_shape(runner.model_config, target.layers[0]._quant_method),
        expert_groups=model.num_expert_groups or 0,
        name_suffix=f"-pp{pp.rank_in_group}" if pp.world_size > 1 else "",
        release=f"vLLM {vllm.__version__}",
    )


def _ranks_with_same_tokens(tokens: Tokens) -> Any:
    """A TP group's ranks are consecutive in the EP group, as tempod needs."""
    if tokens is Tokens.CHUNK:
        return None
    return get_ep_group() if tokens is Tokens.ALL else get_tp_group()


def drift_of_launch(config: Any) -> str | None:
    parallel, compilation = config.parallel_config, config.compilation_config
    if parallel.prefill_context_parallel_size > 1 or parallel.decode_context_parallel_size > 1:
        return drift.CONTEXT_PARALLELISM
    if envs.VLLM_MOE_ROUTING_SIMULATION_STRATEGY:
        return "with VLLM_MOE_ROUTING_SIMULATION_STRATEGY, each rank draws its own experts"
    # vLLM turns Inductor's tuning on for each graph that is compiled for one batch size.
    one_size = compilation.compile_sizes or any(
        sizes.is_single_size() for sizes in compilation.get_compile_ranges()
    )
    tunes = (
        envs.VLLM_ENABLE_INDUCTOR_MAX_AUTOTUNE
        or envs.VLLM_ENABLE_INDUCTOR_COORDINATE_DESCENT_TUNING
    )
    if compilation.mode == CompilationMode.VLLM_COMPILE and one_size and tunes:
        return drift.tuned_apart("graphs for single sizes (compile_sizes)")
    return drift.inductor_tuning(compilation.inductor_compile_config)


def _shape(model_config: Any, method: Any) -> ExpertShape:
    quantized = getattr(method.moe_quant_config, "weight_quant_dtype", None)
    dtype = quantized or model_config.quantization or model_config.dtype
    return expert_shape(model_config.hf_text_config, dtype)
