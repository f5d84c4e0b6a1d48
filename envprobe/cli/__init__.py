"""Arguments and exit codes. Each command imports what it needs when it runs."""
