"""One probe per GPU programming interface, each of which asks its driver through ctypes.

A probe emits `absent` or `refused` if it gets nowhere, else `library`, perhaps `version`, and one
`device` record for each device. None of them compiles a kernel or allocates device memory.
"""
