"""What the dynamic loader would do, with one policy for each platform."""

from envprobe.linker.programs import Resolved, UnknownLoader, find_library

__all__ = ["Resolved", "UnknownLoader", "find_library"]
