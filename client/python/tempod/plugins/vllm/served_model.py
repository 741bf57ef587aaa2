"""The served model's side of vLLM's EPLB. A draft model has its own, which we leave alone."""

import enum
from dataclasses import dataclass
from typing import Any

from vllm.model_executor.layers.fused_moe.router.base_router import BaseRouter
from vllm.model_executor.models.interfaces import get_mixture_of_experts_model

from tempod.plugins.decline import UnsupportedError


class RouterInput(enum.Enum):
    """The rows that a rank's routers see."""

    BATCH = enum.auto()  # its data-parallel rank's batch, as all of that one's TP ranks do
    CHUNK = enum.auto()  # its own part of that batch: sequence parallelism
    ALL = enum.auto()  # every batch, gathered before routing


@dataclass(frozen=True)
class ServedModel:
    runner: Any
    eplb: Any  # EplbState, of all models
    maps: Any  # EplbModelState, of this one
    layers: list[Any]  # MoERunner, one for each row of the maps
    router_input: RouterInput

    @staticmethod
    def of(runner: Any) -> "ServedModel":
        eplb = runner.eplb.state
        model = get_mixture_of_experts_model(runner.get_model())
        maps = next((each for each in eplb.model_states.values() if each.model is model), None)
        if maps is None:
            raise UnsupportedError("vLLM's EPLB does not manage this model", "unset TEMPOD")
        layers = list(maps.model.moe_layers)
        if len(layers) != len(maps.physical_to_logical_map):
            raise _unsupported_model("some rows of EPLB's placement belong to no layer")
        for row, layer in enumerate(layers):
            _require_common_mapper(layer, maps.logical_to_physical_map[row])
        kinds = {_router_input_of(layer) for layer in layers}
        if len(kinds) != 1:
            raise _unsupported_model("the MoE layers split their tokens in different ways")
        return ServedModel(runner, eplb, maps, layers, kinds.pop())


def _unsupported_model(cause: str) -> UnsupportedError:
    return UnsupportedError(cause, "unset TEMPOD for this model")


def _require_common_mapper(layer: Any, replicas: Any) -> None:
    router = getattr(layer, "router", None)
    mapper = getattr(getattr(router, "_apply_eplb_mapping", None), "__func__", None)
    if mapper is not BaseRouter._apply_eplb_mapping or layer._quant_method.is_monolithic:
        raise UnsupportedError(
            f"{type(layer).__name__} picks replicas in a kernel of its own",
            "choose another --moe-backend, such as deep_gemm or triton",
        )
    state = layer.router.eplb_state
    if state is None or state.logical_to_physical_map.data_ptr() != replicas.data_ptr():
        raise _unsupported_model(f"{layer.layer_name} does not follow its row of EPLB's placement")
    # vLLM turns ids past the last expert into -1, where tempod would pass them on as slots.
    if layer.routed_experts.expert_map_manager.num_fused_shared_experts:
        raise UnsupportedError(
            "shared experts are fused into the routed ones", "turn that fusion off"
        )


def _router_input_of(layer: Any) -> RouterInput:
    if layer.do_naive_dispatch_combine:
        return RouterInput.ALL
    return RouterInput.CHUNK if layer.moe_config.is_sequence_parallel else RouterInput.BATCH
