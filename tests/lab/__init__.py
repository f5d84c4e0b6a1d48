"""Real failures, rebuilt from real packages. See docs/lab.md."""
