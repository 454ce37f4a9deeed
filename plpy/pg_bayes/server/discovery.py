"""Finds the PostgreSQL installations on this machine."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import SetupError
from .local_server import build_server_environment

# The installer imports Alembic, which would slow down every `--local` command.
lazy from ..installation.installer import OLDEST_SERVER

# Where `make` installs conda-forge's builds, for root and for other users.
_CONDA_ROOTS = ("/opt/pg_bayes", "~/.cache/pg_bayes")
_PREFIX_PATTERNS = (
    ("/usr/lib/postgresql", "*"),
    ("/usr", "pgsql-*"),
    *((root, "postgres-*") for root in _CONDA_ROOTS),
)
# The versions that `make matrix` installs. They open existing data, and never create any.
_MATRIX_PREFIX_PATTERNS = tuple((root, "matrix/postgres-*") for root in _CONDA_ROOTS)


def pg_config(program: Path | str, *options: str) -> str:
    """Run the pg_config `program`, and return its output: one line for each of `options`."""
    return subprocess.check_output([program, *options], text=True, stderr=subprocess.PIPE).strip()


def find_bin_dir(major_version: int | None = None) -> Path:
    """Return the bin directory of a PostgreSQL installation that has plpython3u.

    Without `major_version`, this is the installation that PG_CONFIG names, or else the newest.
    With it, PG_CONFIG is only the first candidate, as existing data needs exactly that version.
    One whose Python has NumPy is preferred to one without.
    """
    configured = os.environ.get("PG_CONFIG")
    programs = [configured] if configured else []
    if major_version or not configured:
        programs += ["pg_config", *_list_programs(_PREFIX_PATTERNS)]
    if major_version:
        programs += _list_programs(_MATRIX_PREFIX_PATTERNS)
    installations = filter(None, map(_inspect_installation, programs))
    candidates = dict.fromkeys(
        path
        for major, path in sorted(installations, key=lambda pair: -pair[0])
        if (major == major_version if major_version else major >= OLDEST_SERVER)
    )
    if candidates:
        # If none has NumPy, the installer names the package to install.
        first, *others = candidates
        return next(filter(_has_numpy, candidates), first) if others else first
    required = major_version or f"{OLDEST_SERVER} or later"
    message = (
        f"Found no PostgreSQL {required} with plpython3u. Install Debian's "
        "postgresql-plpython3-NN and python3-numpy, or conda-forge's postgresql-plpython and "
        "numpy, or set PG_CONFIG to the pg_config of one. In a checkout, `make postgres` installs "
        "one."
    )
    if sys.platform != "linux":
        message += " `demo` and --local are supported only on Linux. Use --dsn on this system."
    raise SetupError(message)


def _has_numpy(bin_dir: Path) -> bool:
    """Return whether the Python that a server in `bin_dir` would find has NumPy."""
    environment = build_server_environment(bin_dir)
    python = shutil.which("python3", path=environment["PATH"])
    script = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('numpy'))"
    return python is not None and not subprocess.call([python, "-Ic", script], env=environment)


def _list_programs(prefix_patterns: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield the pg_config under each prefix that matches a (root, glob pattern) pair."""
    for root, pattern in prefix_patterns:
        yield from map(str, sorted(Path(root).expanduser().glob(f"{pattern}/bin/pg_config")))


def _inspect_installation(program: str) -> tuple[int, Path] | None:
    """Return the major version and bin directory, or None if the server or plpython3u is absent."""
    if not shutil.which(program):
        return None
    try:
        output = pg_config(program, "--version", "--bindir", "--sharedir")
    except subprocess.CalledProcessError:
        # Debian's /usr/bin/pg_config is a wrapper that fails without a development package.
        return None
    version, bin_dir, share_dir = output.splitlines()
    required_files = Path(bin_dir, "postgres"), Path(share_dir, "extension", "plpython3u.control")
    if not all(map(Path.exists, required_files)):
        return None
    return int(re.findall(r"\d+", version)[0]), Path(bin_dir)
