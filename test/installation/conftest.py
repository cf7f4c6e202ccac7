"""Fixtures for the tests that start from version 0.1."""

import os

import pytest

from tools.cluster import Cluster, installed
from tools.released import RELEASES


@pytest.fixture(scope="session")
def old_installation():
    old = RELEASES["0.1"]
    if os.environ.get("STREAM_IN_PLACE"):
        pytest.skip("this PostgreSQL cannot be copied, so it has room for only one version")
    if not old.is_in_history():
        pytest.skip(f"version 0.1 is built from commit {old.commit}, which this checkout lacks")
    with installed(old.install) as result:
        yield result


@pytest.fixture
def old_cluster(old_installation):
    with Cluster(old_installation, {"fsync": "off"}) as result:
        yield result
