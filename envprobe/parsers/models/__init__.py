"""Model files, one module per format. Weights are skipped, and nothing is unpickled."""
