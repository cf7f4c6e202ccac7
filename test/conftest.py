"""Fixtures: one build, one shared cluster, and a fresh database for each test."""

import itertools
import os
from contextlib import ExitStack

import pytest

from support import connect, create_database
from tools.cluster import Cluster, installed

os.environ.setdefault("ASSERTIONS", "1")
database_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def installation():
    with installed() as result:
        yield result


@pytest.fixture(scope="session")
def shared_cluster(installation):
    with Cluster(installation, {"fsync": "off", "max_prepared_transactions": 4}) as result:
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
