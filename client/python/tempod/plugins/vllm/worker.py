"""Hooks a worker: checks that all ranks have the plugin, and attaches once the model is loaded.

The API server imports this too, so the modules that pull in vLLM's GPU code are imported late.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from tempod.plugins.decline import UnsupportedError, decline
from tempod.plugins.start import all_ranks_have_plugin
from tempod.plugins.vllm.hooks import probing, wrapping

_watching = contextlib.ExitStack()


def watch_workers() -> None:
    _watching.close()  # vLLM may register a plugin more than once
    try:
        with probing():
            from vllm.v1.worker.worker_base import WorkerWrapperBase

            _watching.enter_context(wrapping(WorkerWrapperBase, "init_device", _init_device))
    except UnsupportedError as problem:
        decline(problem)


def _init_device(original: Callable[..., Any], wrapper: Any, *args: Any, **kwargs: Any) -> Any:
    result = original(wrapper, *args, **kwargs)
    try:
        with probing():
            _require_fixed_ranks_and_eplb(wrapper.vllm_config.parallel_config)
            from vllm.distributed.parallel_state import get_ep_group

            ep = get_ep_group()
    except UnsupportedError as problem:
        decline(problem)
        return result
    if all_ranks_have_plugin(ep.rank_in_group, ep.ranks):
        _attach_after_loading(wrapper.worker, ep)
    return result


def _require_fixed_ranks_and_eplb(parallel: Any) -> None:
    """Every rank has the same launch line, so these need no vote."""
    if not parallel.enable_eplb:
        raise UnsupportedError(
            "EPLB is off, so no expert has a second replica",
            "add --enable-expert-parallel --enable-eplb --eplb-config.num_redundant_experts N",
        )
    for option in ("enable_elastic_ep", "enable_fault_tolerance"):
        if getattr(parallel, option):
            flag = "--" + option.replace("_", "-")
            raise UnsupportedError(f"{flag} lets ranks come and go", "remove it, or unset TEMPOD")


def _attach_after_loading(worker: Any, ep: Any) -> None:
    attached = contextlib.ExitStack()

    def load_model(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        from tempod.plugins.vllm.attach import attach

        attached.close()
        result = original(*args, **kwargs)
        # Loading can take minutes longer on one node. Every rank has the plugin, so all arrive.
        ep.barrier()
        attach(worker.model_runner, ep, attached)
        return result

    def shutdown(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with attached:  # else our hooks on vLLM's classes would keep the weights alive
            return original(*args, **kwargs)

    for name, around in (("load_model", load_model), ("shutdown", shutdown)):
        wrapping(worker, name, around).__enter__()  # for the worker's whole life
