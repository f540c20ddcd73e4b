"""Many holders train on secret shares, and query a model that nobody holds."""
