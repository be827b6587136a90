"""Real servers for tests, started on loopback from the programs that `make services` installs."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("PLAIT_TOOLS") or Path(__file__).parent.parent / ".tools")


def unavailable(reason):
    """Skip the test, or fail it in CI, where everything must run."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def installed(name):
    return next(map(str, TOOLS.glob(f"*/bin/{name}")), None)


def program(name):
    """The path of a server program."""
    return installed(name) or unavailable(f"{name} is not installed: run `make services`")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_postgres(fsync="on"):
    """The URL of a running PostgreSQL server with pgvector, without a database name."""
    initdb, pg_ctl = program("initdb"), program("pg_ctl")
    # Not tmp_path: the server refuses root, and `nobody` cannot enter pytest's private folders.
    folder = tempfile.mkdtemp(prefix="plait-postgres-")
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)

    def run(*command):
        subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

    port, data = free_port(), f"{folder}/data"
    run(initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
    options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync={fsync}"
    run(pg_ctl, "-D", data, "-l", f"{folder}/log", "-w", "-o", options, "start")
    try:
        yield f"postgresql://postgres@127.0.0.1:{port}"
    finally:
        run(pg_ctl, "-D", data, "-m", "immediate", "stop")
        shutil.rmtree(folder)


@contextmanager
def running_pgbouncer(server, pool_size=2):
    """The URL of a PgBouncer in transaction mode in front of `server`, without a database name."""
    pgbouncer = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    pgbouncer = pgbouncer or unavailable("pgbouncer is not installed: run `make services`")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="plait-pgbouncer-") as folder:
        os.chmod(folder, 0o755)  # it refuses root too
        Path(folder, "users").write_text('"postgres" ""\n"app" ""\n')
        Path(folder, "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.rpartition(':')[2]}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users\nmax_client_conn = 500\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nserver_round_robin = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([pgbouncer, "--quiet", f"{folder}/ini"], user=user) as process:
            try:
                while not _accepts(port):
                    assert process.poll() is None, "PgBouncer did not start"
                    time.sleep(0.01)
                yield f"postgresql://postgres@127.0.0.1:{port}"
            finally:
                process.kill()


def end_sessions(connection, rows):
    """End the sessions whose `pid` is in `rows`, a FROM clause, and return those pids once they are gone.

    Given a timeout, PostgreSQL itself would wait a tenth of a second for each of them.
    """
    pids = [pid for pid, _ in connection.execute(f"select pid, pg_terminate_backend(pid) {rows}")]
    while connection.execute("select from pg_stat_activity where pid = any(%s)", [pids]).rowcount:
        time.sleep(0.002)
    return pids


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def postgres_server():
    # Syncing matters only in a power cut, which no test can cause.
    with running_postgres(fsync="off") as url:
        yield url


@pytest.fixture(scope="session")
def shared_database(postgres_server):
    """One database for many quick tests: making one each would take most of their time."""
    import psycopg

    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute("create database shared")
    with psycopg.connect(f"{postgres_server}/shared", autocommit=True) as connection:
        yield connection, f"{postgres_server}/shared"


@pytest.fixture
def postgres(shared_database):
    """The URL of that database, emptied."""
    connection, url = shared_database
    connection.execute("drop schema public cascade; create schema public")
    return url


@pytest.fixture
def pooled(postgres, postgres_server):
    """The URL of the same database behind PgBouncer, which has two connections to it."""
    with running_pgbouncer(postgres_server) as url:
        yield f"{url}/shared"


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of a new, empty database."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    """One server for all the folders of tests, which keep apart by their task queues."""
    from tests.temporal.cluster import EXACT_TIMERS, Temporal

    # The default is 4,096 events, which would take minutes to reach here.
    short_histories = "limit.historyCount.suggestContinueAsNew=200"
    server = Temporal(tmp_path_factory.mktemp("temporal"), short_histories, EXACT_TIMERS)
    yield server
    server.kill()
