"""The SGLang plugin; docs/sglang.md is its manual. SGLang calls `register` in each process."""

from tempod.plugins.settings import enabled


def register() -> None:
    if enabled():
        from tempod.plugins.sglang.plugin import Plugin

        Plugin().register()
