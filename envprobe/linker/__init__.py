"""What the dynamic loader would do, one policy per platform."""
