"""Usage: make_torch.py KIND FILE"""

import argparse
import sys

import torch

kind, path = sys.argv[1:]
checkpoint = {"model": torch.nn.Linear(4, 4).state_dict()}
if kind == "checkpoint":
    checkpoint["args"] = argparse.Namespace(rate=0.1)
torch.save(checkpoint, path)
