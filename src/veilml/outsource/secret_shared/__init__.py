"""Training on secret shares, from the side of one owner or of several in one process."""
