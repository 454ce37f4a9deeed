"""Additional servers: one with the extension's files, standbys, and a connection pooler."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from pg_bayes.installation.installer import write_extension
from pg_bayes.server import SUPERUSER, LocalServer, pg_config, run_temporary_server

UNPACKED_PGBOUNCER = Path(__file__).parents[2] / ".venv" / "pgbouncer" / "usr"


def symlink_directory(source, target):
    target.mkdir(parents=True)
    for path in source.iterdir():
        if not path.name.startswith("pg_bayes") and path.name not in ("postgres", "extension"):
            (target / path.name).symlink_to(path)


@contextmanager
def run_server_with_extension(bin_dir):
    """Yield a running server and its writable extension directory.

    PostgreSQL finds its files relative to its executable, so that is copied and the rest is linked.
    """
    config = bin_dir / "pg_config"
    source_directories = [
        Path(pg_config(config, f"--{part}dir")) for part in ("bin", "share", "pkglib")
    ]
    with tempfile.TemporaryDirectory(prefix="pg_bayes-tree-", dir="/tmp") as root:
        bin_copy, share_copy, library_path = (
            Path(root, *path.parts[1:]) for path in source_directories
        )
        symlink_directory(source_directories[0], bin_copy)
        symlink_directory(source_directories[1], share_copy)
        symlink_directory(source_directories[1] / "extension", share_copy / "extension")
        library_path.parent.mkdir(parents=True, exist_ok=True)
        library_path.symlink_to(source_directories[2])
        # Conda's build has a NUL-padded absolute path patched in instead, so patch it again.
        share_path = bytes(share_copy) + b"\0"
        program = (source_directories[0] / "postgres").read_bytes()
        program = program.replace(
            bytes(source_directories[1]).ljust(len(share_path), b"\0"), share_path
        )
        (bin_copy / "postgres").write_bytes(program)
        write_extension(share_copy / "extension")
        for path in [Path(root), *Path(root).rglob("*")]:
            if path.resolve().is_relative_to(Path(root).resolve()):
                path.chmod(0o755)
        with run_temporary_server({"fsync": "off"}, bin_dir=bin_copy) as server:
            yield server, share_copy / "extension"


def run_server_program(server, program, *arguments):
    """Run `program` from the server's `bin_dir` in its directory, as that directory's owner."""
    owner = server.directory.stat()
    account = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    process = subprocess.run(
        [server.bin_dir / program, *arguments],
        cwd=server.directory,
        env={"PATH": f"{server.bin_dir}:/usr/bin:/bin", "LC_ALL": "C"},
        capture_output=True,
        text=True,
        **account,
    )
    assert process.returncode == 0, process.stdout + process.stderr


@contextmanager
def create_sibling_server(sibling, bin_dir=None):
    """Yield a server with no data, whose directory has the same owner as that of `sibling`."""
    with tempfile.TemporaryDirectory(prefix="pg_bayes-", dir="/tmp") as directory:
        owner = sibling.directory.stat()
        os.chown(directory, owner.st_uid, owner.st_gid)
        server = LocalServer(Path(directory), bin_dir or sibling.bin_dir, sibling.settings.copy())
        server.settings["unix_socket_directories"] = directory
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def run_standby(primary):
    with create_sibling_server(primary) as standby:
        source = ["--dbname", primary.dsn(), "--checkpoint=fast", "--no-sync"]
        run_server_program(
            standby, "pg_basebackup", *source, "--write-recovery-conf", "-D", standby.data
        )
        standby.start()
        yield standby


@contextmanager
def run_pooler(db):
    """Yield the DSN of a PgBouncer in transaction mode, with two server connections to `db`."""
    path = f"{os.environ['PATH']}:/usr/sbin:{UNPACKED_PGBOUNCER / 'sbin'}"
    program = shutil.which("pgbouncer", path=path)
    if program is None:
        pytest.skip("needs PgBouncer, which `make pgbouncer` gets")
    directory = db.server.directory
    (directory / "pgbouncer.ini").write_text(
        f"""[databases]
            {db.name} = host={directory} port=5432 user={SUPERUSER}
            [pgbouncer]
            unix_socket_dir = {directory}
            listen_port = 6432
            auth_type = any
            pool_mode = transaction
            default_pool_size = 2
            server_round_robin = 1
        """.replace("\n            ", "\n")
    )
    account = ["--user", directory.owner()] if os.geteuid() == 0 else []
    library_path = ":".join(map(str, UNPACKED_PGBOUNCER.glob("lib/*-linux-*")))
    dsn = make_conninfo(db.dsn, port=6432)
    command = [program, "--quiet", *account, directory / "pgbouncer.ini"]
    with subprocess.Popen(command, env={"LD_LIBRARY_PATH": library_path}) as process:
        try:
            while not _is_accepting_connections(dsn):
                assert process.poll() is None, "PgBouncer did not start"
                time.sleep(0.02)
            yield dsn
        finally:
            process.kill()


def _is_accepting_connections(dsn):
    try:
        psycopg.connect(dsn).close()
    except psycopg.OperationalError:
        return False
    return True
