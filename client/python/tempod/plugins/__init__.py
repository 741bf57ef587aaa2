"""The engine plugins, and what they share. Not a public API; docs/engines.md is the manual.

Engines import this in every process, so it and `settings` and `decline` stay free of torch.
"""
