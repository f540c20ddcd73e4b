"""Private k-nearest-neighbor classification."""
