"""Fixtures: one build, one shared cluster, and a fresh database for each test."""

import itertools
import os
from contextlib import ExitStack

import pytest

from support import connect, create_database, value, wait_until
from support.receiver import Receiver
from tools.broker import MockBroker, any_broker
from tools.cluster import Cluster, installed

os.environ.setdefault("ASSERTIONS", "1")
pytest.register_assert_rewrite("support.real_data")
database_numbers = itertools.count(1)
# Whether a view leaves the others, or takes helpers unasked, would depend on the machine's speed.
SETTINGS = {"stream.turn_timeout": os.environ.get("STREAM_TEST_TURN_TIMEOUT", "0"),
            "stream.debug_parallel": 1}


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since tests also wait for clocks and for servers to start."""
    return min(os.cpu_count() + 1, 8)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start with the files that have slow tests, so that the processes finish together."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def installation():
    with installed() as result:
        yield result


@pytest.fixture(scope="session")
def shared_cluster(installation):
    settings = {**SETTINGS, "fsync": "off", "max_prepared_transactions": 4}
    with Cluster(installation, settings) as result:
        result.check_forced_setting()
        yield result


@pytest.fixture
def state_memory():
    """The stream.state_memory of db and new_cluster, which each_cache and each_seed vary."""
    return None


def set_state_memory(cluster, size):
    """Unlike a line in postgresql.conf, ALTER SYSTEM fails for a size that is out of range."""
    with connect(cluster) as admin:
        loaded = value(admin, "SELECT pg_conf_load_time()")
        admin.execute(f"ALTER SYSTEM SET stream.state_memory = {size}")
        admin.execute("SELECT pg_reload_conf()")
        # The postmaster reloads before its children, so any new worker has the setting too.
        wait_until(lambda: value(admin, "SELECT pg_conf_load_time()") > loaded)


@pytest.fixture
def db(request, shared_cluster, state_memory):
    """An autocommit connection to a new database that has the extension."""
    name = f"test_{next(database_numbers)}"
    if state_memory:
        set_state_memory(shared_cluster, f"'{state_memory}'")
        request.addfinalizer(lambda: set_state_memory(shared_cluster, "DEFAULT"))
    with create_database(shared_cluster, name) as connection:
        yield connection
    with connect(shared_cluster) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def new_cluster(installation, state_memory):
    """Start clusters of the test's own, to configure, restart or kill."""
    with ExitStack() as stack:
        def start(settings=None):
            cluster = stack.enter_context(Cluster(installation, {**SETTINGS, **(settings or {})}))
            if state_memory:
                set_state_memory(cluster, f"'{state_memory}'")
            return cluster

        yield start


@pytest.fixture
def new_role(db):
    """Make roles that may create in the test's database. They are named for it."""
    def create(name):
        role = f"{db.info.dbname}_{name}"
        db.execute(f"CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role}")
        return role
    return create


@pytest.fixture
def broker():
    """The Kafka cluster that STREAM_TEST_KAFKA names, or else a mock."""
    with any_broker() as result:
        yield result


@pytest.fixture
def mock_broker():
    """A Kafka cluster that the test may stop, slow down, or make fail."""
    with MockBroker() as result:
        yield result


@pytest.fixture
def receiver():
    with Receiver() as result:
        yield result
