"""Fuzzing of every parser in envprobe. `scripts/fuzz` runs it, and docs/lab.md describes it."""
