"""What every later release has to keep: the public surface, and reports that are already saved."""
