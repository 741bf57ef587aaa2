"""The failure that ends a benchmark. A missed target is not one."""


class BenchError(Exception):
    """A wrong result or bad input. Its message is one line."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BenchError(otherwise)
