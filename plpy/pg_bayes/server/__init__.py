"""Private PostgreSQL servers, run from the programs that are installed on this machine."""

from .discovery import find_bin_dir, pg_config
from .local_server import SUPERUSER, LocalServer
from .temporary import run_temporary_server

__all__ = ["SUPERUSER", "LocalServer", "find_bin_dir", "pg_config", "run_temporary_server"]
