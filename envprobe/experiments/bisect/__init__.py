"""Move a scratch copy of the failing environment toward one that works."""
