"""Defaults that `--help` shows, kept apart so that it need not import NumPy."""

from typing import Final

MEMORY_MB = 2048
PORT = 8750
QUERIES = 4800
GEOMETRIC_NOISE = 0.05
ADDITIVE_NOISE = 0.5
GROUP_SIZE = 10
MIN_CELL_ROWS = 50
AUDIT_SECONDS = 40.0
AUDIT_SEED = 0
TIMEOUT_SECONDS = 120.0
MAX_QUERIES = 1000
ALLOW = "query"
JOINT_C = 1.0
BINS = 75
RECONSTRUCTION_METHOD: Final = "qp"
ANONYMITY_K = 5
ANONYMITY_METHOD = "optimal"
ANONYMITY_LOSS: Final = "discernibility"
MAX_SUPPRESSION = 0.0
L_KIND: Final = "distinct"
PERTURBATION: Final = "geometric"

# Outsourcing.
OUTSOURCE_METHOD = "svm"
SVM_KERNEL = "rbf"
POLY_DEGREE = 3
LANDMARKS = "auto"
TUNING = "auto"
BOOST_BASE = "linear"
CV = 5
SCORING: Final = "accuracy"

# A provider's.
HOST = "127.0.0.1"
PARALLEL_JOBS = 1
MAX_PARALLEL_JOBS = 256
DATA_FOLDER = "veilml-data"
MAX_UPLOAD_MB = 1024
MAX_GRID_CELLS = 1000
MAX_LANDMARKS = 5000
MAX_QUEUE = 100
RETENTION_HOURS = 168.0
