"""Defaults that `--help` shows, kept apart so that it need not import NumPy."""

MEMORY_MB = 2048
PORT = 8750
MIN_CELL_ROWS = 50
AUDIT_SECONDS = 40.0
TIMEOUT_SECONDS = 120.0

# A provider's.
DATA_FOLDER = "veilml-data"
MAX_UPLOAD_MB = 1024
MAX_GRID_CELLS = 1000
MAX_LANDMARKS = 5000
MAX_QUEUE = 100
RETENTION_HOURS = 168.0
