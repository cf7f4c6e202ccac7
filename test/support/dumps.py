"""Ways to carry the database "app" to another cluster."""

from support import connect, run_client


def copy_plain(source, target, directory):
    target.psql(run_client(source, "app", "pg_dump"), database="app")


def copy_in_parallel(source, target, directory):
    run_client(source, "app", "pg_dump", "--format=custom", "--file", directory / "dump")
    run_client(target, "app", "pg_restore", "--jobs=4", "--dbname=app", directory / "dump")


def new_target(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with connect(cluster) as admin:
        admin.execute("CREATE DATABASE app")
    return cluster
