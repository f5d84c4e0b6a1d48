"""Ways to reach a machine. All I/O on a target goes through a host."""
