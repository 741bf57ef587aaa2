"""One gloo rank, which routes by the reduction until a table sends all tokens to first replicas."""

import time

import torch
import torch.distributed as dist

import tempod

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
shape = {"rank": 0, "ranks": 1, "layers": 1, "experts": 2, "slots": 3}
ids = torch.tensor([[0, 1]] * 64)
with tempod.Client(
    launch="test", device="cpu", transport="reduce", process_group=dist.group.WORLD, **shape
) as client:
    client.set_placement(0, [1, 0, 1])
    print("baseline:", client.route(0, ids).unique().tolist())
    begin_step, end_step = client._step_calls()  # the extension module that the plugins use
    step = 0
    while not client.stats().layers_on_table:
        step += 1
        begin_step(step, len(ids))
        slots = client.route(0, ids)
        end_step()
        time.sleep(0.005)
    print("table:", slots.unique(dim=0).tolist())
print(tempod.__file__)
dist.destroy_process_group()
