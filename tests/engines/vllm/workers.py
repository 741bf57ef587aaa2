"""Starts one rank of vLLM from a launch line, as its executor does, which loads the plugin."""

import shlex

import cpu_kernels
import torch
from vllm import ModelRegistry
from vllm.config import set_current_vllm_config
from vllm.engine.arg_utils import EngineArgs
from vllm.model_executor.models.qwen3_moe import Qwen3MoeForCausalLM
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.kv_cache_interface import KVCacheConfig
from vllm.v1.worker.gpu.model_runner import GPUModelRunner
from vllm.v1.worker.gpu_worker import Worker, init_worker_distributed_environment
from vllm.v1.worker.worker_base import WorkerWrapperBase

cpu_kernels.install()
# By name, vLLM would inspect the class in a new process.
ModelRegistry.register_model("Qwen3MoeForCausalLM", Qwen3MoeForCausalLM)

EPLB = "--enable-expert-parallel --enable-eplb --eplb-config.window_size 4"
ASYNC = f"{EPLB} --eplb-config.num_redundant_experts 4"
SYNC = f"{ASYNC} --eplb-config.use_async false"
_COMMON = (
    "--skip-tokenizer-init --dtype float32 --enforce-eager --no-async-scheduling"
    " --max-num-seqs 2 --max-num-batched-tokens 128 --distributed-executor-backend mp"
    " --worker-cls workers.WorkerOnCpu"
)


class WorkerOnCpu(Worker):
    def init_device(self):
        self.device = torch.device("cpu")
        init_worker_distributed_environment(
            self.vllm_config, self.rank, self.distributed_init_method, self.local_rank, "gloo"
        )
        self.model_runner = GPUModelRunner(self.vllm_config, self.device)


def config_of(checkpoint, line):
    parser = EngineArgs.add_cli_args(FlexibleArgumentParser())
    flags = parser.parse_args(["--model", checkpoint, *shlex.split(f"{_COMMON} {line}")])
    return EngineArgs.from_cli_args(flags).create_engine_config()


def start_worker(config, rank, port):
    """Up to where the model would be loaded."""
    parallel = config.parallel_config
    dp_rank, rank = divmod(rank, parallel.world_size)
    parallel.data_parallel_rank = parallel.data_parallel_index = dp_rank
    parallel._data_parallel_master_port_list = [port]
    config.cache_config.kv_cache_layout = "LBNHC"
    worker = WorkerWrapperBase(rpc_rank=0, global_rank=rank)
    # On one node the executor's rendezvous is a file. With data parallelism, vLLM goes by the port.
    address = f"file://{config.model_config.model}/store-{port}"
    worker.init_worker(
        [dict(vllm_config=config, rank=rank, local_rank=rank, distributed_init_method=address)]
    )
    worker.init_device()
    return worker


def load(worker):
    worker.load_model()
    with torch.inference_mode(), set_current_vllm_config(worker.vllm_config):
        worker.model_runner.initialize_kv_cache(KVCacheConfig(1, [], []))
    return worker
