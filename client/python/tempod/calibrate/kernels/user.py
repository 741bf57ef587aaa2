"""A kernel that the user names as module:function. docs/profiles.md gives its signature."""

import torch

from ..errors import CalibrationError
from ..pipeline import CHECK_TOKENS, Batch, Pipeline, Run
from ..shape import LAYOUTS, Layout, Shape
from .library import import_library


class UserPipeline(Pipeline):
    def __init__(self, name: str, shape: Shape, device: torch.device) -> None:
        module_name, _, function_name = name.partition(":")
        if not all(part.isidentifier() for part in [*module_name.split("."), function_name]):
            raise CalibrationError(
                f"{name!r} is not module:function; for prepare() in ./mine.py give mine:prepare"
            )
        module = import_library(module_name)
        function = getattr(module, function_name, None)
        if not callable(function):
            raise CalibrationError(f"the module {module_name} has no function {function_name}")
        stated = getattr(function, "layouts", LAYOUTS)
        layouts = [layout for layout in LAYOUTS if layout in stated]
        if not layouts or len(layouts) != len(stated):
            raise CalibrationError(
                f"{name}.layouts is {stated!r}; make it a list of masked, contiguous or both"
            )
        super().__init__(name, module, layouts, shape, device)
        self._function = function

    def check(self, layout: Layout) -> None:
        """The weights are the user's own, so there is nothing to compare the output with."""
        self.prepare(layout, CHECK_TOKENS)()

    def _prepare(self, batch: Batch, copies: int) -> list[Run]:
        return [self._prepare_copy(batch) for _ in range(copies)]

    def _prepare_copy(self, batch: Batch) -> Run:
        run: Run | None = self._function(
            hidden=self.shape.hidden,
            ffn=self.shape.ffn,
            dtype=self.shape.dtype,
            layout=batch.layout,
            tokens=list(batch.tokens),
            expected_tokens=batch.expected_tokens,
            device=self.device,
        )
        if not callable(run):
            raise CalibrationError(
                f"{self.name} returned {type(run).__name__}; it must return a function of no "
                "arguments that runs the experts"
            )
        return run
