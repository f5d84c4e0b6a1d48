"""What `envprobe isolate` runs in the Python under inspection."""
