"""Experiments that prove a cause: `bisect`, `isolate` and `reproduce`."""
