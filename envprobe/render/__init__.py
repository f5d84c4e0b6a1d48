"""Reports and diagnoses as people read them."""
