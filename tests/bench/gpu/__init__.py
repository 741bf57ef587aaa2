"""The GPU benchmarks and the driver of `make gpu-check`. See docs/contributing.md."""
