"""Puts tempod into a loaded model runner. Nothing changes until all ranks have agreed."""

from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

from tempod.plugins.engine import Engine
from tempod.plugins.start import start
from tempod.plugins.vllm.hooks import probing, wrapping


def attach(runner: Any, ep: Any, undo: ExitStack) -> None:
    def describe() -> Engine:
        with probing():
            from tempod.plugins.vllm.describe import describe_engine
            from tempod.plugins.vllm.signatures import require_known_signatures

            require_known_signatures(runner)
            return describe_engine(runner)

    session = start(ep.rank_in_group, ep.ranks, describe)
    if session is None:
        return
    undo.callback(session.close)

    from tempod.plugins.vllm.placements import Placements
    from tempod.plugins.vllm.routers import replace_mappers
    from tempod.plugins.vllm.served_model import ServedModel
    from tempod.plugins.vllm.steps import Steps

    served = ServedModel.of(runner)
    placements = Placements(session, served, undo)
    Steps(session, served, placements, undo)
    replace_mappers(session, served, undo)

    # Most models route inside an opaque op, but one that does not has our op and its handle in
    # its compiled graph. vLLM loads such a graph from disk without tracing the model again.
    ours = [version("tempod"), session.client.handle, session.same_step]

    def compile_factors(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return {**original(*args, **kwargs), "tempod": ours}

    undo.enter_context(wrapping(type(runner.vllm_config), "compile_factors", compile_factors))
