"""Text or bytes to parts of a report. Nothing here does I/O."""
