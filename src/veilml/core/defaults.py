"""Defaults that `--help` shows, kept apart so that it need not import NumPy."""

MEMORY_MB = 2048
PORT = 8750
MIN_CELL_ROWS = 50
AUDIT_SECONDS = 40.0
