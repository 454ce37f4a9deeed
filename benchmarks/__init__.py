"""Benchmarks of pg_bayes and its baselines. docs/benchmarks.md describes the method."""

import os

# These can force NumPy onto a slower BLAS kernel, and are read when it is imported. The server
# does not inherit them, so the baselines must not either.
for _variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_variable, None)
