"""Readers of native binaries. Portable: standard library only, Python 3.6 or newer."""
