"""Run a command, stay out of its way, and record how it ended."""
