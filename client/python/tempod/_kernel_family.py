"""One name for each family of expert kernels, shared by the plugins and the calibrator."""

# The first match wins: vLLM's TritonOrDeepGemmExperts runs Triton only where DeepGEMM cannot.
FAMILIES = ("megamoe", "deepgemm", "trtllm", "cutedsl", "cutlass", "marlin", "humming", "triton")


def kernel_family(*names: str) -> str:
    """The family that an engine's `names` for a kernel mention, else the first in lower case."""
    text = " ".join(names).lower().replace("_", "")
    return next((family for family in FAMILIES if family in text), names[0].lower())


def vllm_kernel_family(experts_class: type) -> str:
    """vLLM names the family in the class or in its module, as in flashinfer_cutlass_moe."""
    module = experts_class.__module__.rpartition(".")[2]
    return kernel_family(module.removesuffix("_moe"), experts_class.__name__)
