"""Usage: shared_process.py ENGINE STEP... Takes the steps in order, in one process.

tempod    runs the C example, ENGINE as a library, through the client's gRPC module
grpcio    runs the Python example through pip's grpcio and protobuf, and the C one at the same time
LIBRARY   loads it globally, as torch does some of its own
"""

import ctypes
import importlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor

engine, *steps = sys.argv[1:]


def run_c_example():
    main = ctypes.CDLL(engine, os.RTLD_GLOBAL).main
    assert main(2, (ctypes.c_char_p * 2)(b"engine", b"grpc")) == 0


def run_both_examples():
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
    importlib.import_module("ssl").create_default_context()
    example = importlib.import_module("grpc_engine")
    with ThreadPoolExecutor() as pool:
        in_c = pool.submit(run_c_example)
        assert example.main(os.environ["TEMPOD_SOCKET"]) == 0
        in_c.result()


for step in steps:
    if step == "tempod":
        run_c_example()
    elif step == "grpcio":
        run_both_examples()
    else:
        ctypes.CDLL(step, os.RTLD_GLOBAL)
