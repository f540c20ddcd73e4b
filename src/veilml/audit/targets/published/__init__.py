"""A published table."""
