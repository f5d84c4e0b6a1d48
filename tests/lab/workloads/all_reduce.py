"""A gloo job. Arguments: what one rank does (`ok`, `raise`, `kill` or `slow`), and which rank."""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist

what, odd = sys.argv[1], int(sys.argv[2])
dist.init_process_group("gloo")
rank = dist.get_rank()
for step in range(4):
    if rank == odd and step == 2 and what == "raise":
        raise ValueError("the batch is empty")
    if rank == odd and step == 2 and what == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    until = time.process_time() + (1.5 if rank == odd and what == "slow" else 0)
    while time.process_time() < until:
        pass
    if rank == 0 and step == 2 and what in ("raise", "kill"):
        # It is not communicating when its peer dies, so only the launcher ends it.
        time.sleep(600)
    dist.all_reduce(torch.ones(4))
dist.destroy_process_group()
