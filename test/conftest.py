"""Fixtures: one build, one shared cluster, and a fresh database for each test."""

import itertools
import os
from contextlib import ExitStack

import pytest

from support import connect, create_database
from tools.cluster import Cluster, installed

os.environ.setdefault("ASSERTIONS", "1")
pytest.register_assert_rewrite("support.real_data")
database_numbers = itertools.count(1)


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
    with Cluster(installation, {"fsync": "off", "max_prepared_transactions": 4}) as result:
        result.check_forced_setting()
        yield result


@pytest.fixture
def db(shared_cluster):
    """An autocommit connection to a new database that has the extension."""
    name = f"test_{next(database_numbers)}"
    with create_database(shared_cluster, name) as connection:
        yield connection
    with connect(shared_cluster) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def new_cluster(installation):
    """Start clusters of the test's own, to configure, restart or kill."""
    with ExitStack() as stack:
        yield lambda settings=None: stack.enter_context(Cluster(installation, settings))


@pytest.fixture
def new_role(db):
    """Make roles that may create in the test's database. They are named for it."""
    def create(name):
        role = f"{db.info.dbname}_{name}"
        db.execute(f"CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role}")
        return role
    return create
