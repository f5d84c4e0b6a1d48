"""Programs run by the target's Python. Portable: standard library only, Python 3.6 or newer."""
