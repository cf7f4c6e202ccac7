"""What the tests share."""

import os
import subprocess
import time

import psycopg
import pytest
from psycopg import sql

from tools.cluster import FORCED_STATE_MEMORY

# The least stream.state_memory: nearly every access misses, and runs are merged all the time.
TINY_CACHE = "64kB"
# Values for the fixture state_memory
CACHES = [None] if FORCED_STATE_MEMORY else [None, TINY_CACHE]


def connect(cluster, database="postgres", **options):
    return psycopg.connect(cluster.conninfo(database), autocommit=True, **options)


def create_database(cluster, name):
    """Create a database that has the extension, and connect to it."""
    with connect(cluster) as admin:
        admin.execute(sql.SQL("CREATE DATABASE {} TEMPLATE template0").format(sql.Identifier(name)))
    connection = connect(cluster, name)
    connection.execute("CREATE EXTENSION stream")
    return connection


def cql(connection, statements):
    connection.execute(sql.SQL("DO LANGUAGE cql {}").format(sql.Literal(statements)))


def sync(connection):
    connection.execute("SELECT stream.sync()")


def rows(connection, query, parameters=None):
    return connection.execute(query, parameters).fetchall()


def value(connection, query, parameters=None):
    return connection.execute(query, parameters).fetchone()[0]


def wait_until(condition, timeout=60):
    """Poll for what only the wall clock or another process can bring about."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def run_client(cluster, database, program, *arguments):
    """Run a client program, which must not complain, and return its output."""
    done = subprocess.run([cluster.bindir / program, *arguments], text=True,
                          env=cluster.environment(database), capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def has_assertions(binary):
    """Whether a library or an object file calls what a failed Assert calls."""
    return b"ExceptionalCondition" in binary.read_bytes()


def status_of(connection, view):
    return rows(connection, "SELECT status, last_error FROM stream.views WHERE name = %s::regclass",
                [view])[0]


def reload_views(connection):
    """Make every view forget what it holds in memory."""
    for action in "PAUSE", "RESUME":
        for name, in rows(connection, "SELECT name::text FROM stream.views"):
            cql(connection, f"ALTER CONTINUOUS VIEW {name} {action}")


def trim(connection, stream):
    """Have retention remove all the events that no window needs."""
    cql(connection, f"ALTER STREAM {stream} SET (retention = '0')")
    wait_until(lambda: value(connection, "SELECT events FROM stream.streams "
                                         "WHERE name = %s::regclass", [stream]) == 0)


def seeds(default):
    """STREAM_TEST_SEEDS chooses other seeds: a count such as 50, or a range such as 100-120."""
    first, _, last = os.environ.get("STREAM_TEST_SEEDS", str(default)).partition("-")
    return range(int(first), int(last) + 1) if last else range(int(first))


def _cache_name(cache):
    return cache or FORCED_STATE_MEMORY or "default"


each_cache = pytest.mark.parametrize("state_memory", CACHES, ids=_cache_name)


def each_seed(default):
    """Run a test for each of seeds(): odd ones with the tiny cache, and a lone one both ways."""
    chosen = seeds(default)
    return pytest.mark.parametrize("seed, state_memory", [
        pytest.param(seed, cache, id=f"{seed}-{_cache_name(cache)}") for seed in chosen
        for cache in (CACHES if len(chosen) == 1 else [CACHES[seed % len(CACHES)]])])
