"""Find the operator at which a model crashes or goes wrong, and cut it out."""
