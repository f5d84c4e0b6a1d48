"""Recover what programs printed from the logs that hold it."""
