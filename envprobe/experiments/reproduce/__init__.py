"""Build the nearest local copy of a reported machine."""
