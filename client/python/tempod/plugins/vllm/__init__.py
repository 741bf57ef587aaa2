"""The vLLM plugin; docs/engines.md is its manual. vLLM calls `register` in every process."""

import os

from tempod.plugins.settings import enabled

_RAY_PREFIXES = "VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY"


def register() -> None:
    if not enabled():
        return
    # Ray's workers get only the variables that vLLM is told to copy.
    prefixes = os.getenv(_RAY_PREFIXES, "")
    if "TEMPOD" not in prefixes.split(","):
        os.environ[_RAY_PREFIXES] = f"{prefixes},TEMPOD".lstrip(",")

    from tempod.plugins.vllm.worker import watch_workers

    watch_workers()
