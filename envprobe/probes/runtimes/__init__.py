"""One probe per ML runtime, and what they share."""
