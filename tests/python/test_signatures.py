"""The adapters' calls, against the signatures in the real packages' source, which is never run.

A package is looked for on Python's path, and in the folders of TEMPOD_TEST_PACKAGES.
"""

import ast
import os
import sys
from inspect import Parameter, Signature
from pathlib import Path

import pytest
import stand_ins
import torch

from tempod.calibrate.deployment import Deployment
from tempod.calibrate.kernels import build_pipeline
from tempod.calibrate.shape import Shape

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# The source has no signature for these: one is compiled, and the other is assembled on import.
UNREADABLE = {"get_mk_alignment_for_contiguous_layout", "ServerArgs"}


def source_of(module):
    for folder in filter(None, [*os.getenv("TEMPOD_TEST_PACKAGES", "").split(":"), *sys.path]):
        base = Path(folder, *module.split("."))
        for path in (base.with_suffix(".py"), base / "__init__.py"):
            if path.is_file():
                return ast.parse(path.read_text())
    return None


def definition(tree, name):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return node
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return definition(tree, node.value.id) if isinstance(node.value, ast.Name) else node
        if isinstance(node, ast.alias) and node.name == name:
            return node
    raise AssertionError(f"{name} is gone")


def keep_only_real_names(library, tree):
    """The stand-in keeps the masked GEMM's first name only if this release has it."""
    try:
        definition(tree, "m_grouped_fp8_gemm_nt_masked")
    except AssertionError:
        del library.m_grouped_fp8_gemm_nt_masked


def signature_of(node):
    if isinstance(node, ast.ClassDef):
        fields = [field for field in node.body if isinstance(field, ast.AnnAssign)]
        names, required = [f.target.id for f in fields], sum(f.value is None for f in fields)
    else:
        names = [argument.arg for argument in node.args.args]
        required = len(names) - len(node.args.defaults)
    defaults = [Parameter.empty] * required + [None] * (len(names) - required)
    return Signature(
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)
        for name, default in zip(names, defaults, strict=True)
    )


@pytest.mark.parametrize("dtype", ["bf16", "fp8"])
@pytest.mark.parametrize(("kernel", "package"), [("deepgemm", "deep_gemm"), ("sglang", "sglang")])
def test_calls_bind_to_the_real_signatures(monkeypatch, kernel, package, dtype):
    if source_of(package) is None:
        pytest.skip(f"needs {package}'s source, installed or in TEMPOD_TEST_PACKAGES")
    calls = stand_ins.install(monkeypatch, kernel)
    if kernel == "deepgemm":
        keep_only_real_names(sys.modules[package], source_of(package))
    pipeline = build_pipeline(kernel, Shape(128, 128, dtype), DEVICE, Deployment())
    for layout in pipeline.layouts:
        pipeline.prepare(layout, [2, 1])()
    assert calls
    for call in calls:
        tree = source_of(call.module)
        assert tree, f"{call.module} is gone"
        node = definition(tree, call.name)
        # Of a name that is imported from compiled code, only its presence can be checked.
        if call.name not in UNREADABLE and not isinstance(node, ast.alias):
            signature_of(node).bind(*call.args, **call.kwargs)
