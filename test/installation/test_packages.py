"""The extension installs from a clone, an archive or a Debian package, and can be upgraded.

All of it happens in a copy of the checkout, and in private installations.
"""

import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest

from support import connect, create_database, cql, has_assertions, rows, sync, value
from tools.cluster import (BARE_STATEMENTS, QUICK_BUILD, ROOT, Cluster, installed, locked, make,
                           make_install, pg_config)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(os.environ.get("STREAM_IN_PLACE")),
                                                   reason="this PostgreSQL cannot be copied")]

VERSION = re.search("default_version = '(.*)'", (ROOT / "stream.control").read_text())[1]
META = json.loads((ROOT / "META.json").read_text())

MEMBERS = """SELECT pg_describe_object(classid, objid, objsubid) FROM pg_depend
             WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension
                                                 WHERE extname = 'stream') ORDER BY 1"""


def run(directory, *command):
    return subprocess.check_output(command, cwd=directory, text=True)


def commit_all(repository):
    run(repository, "git", "add", "--all")
    run(repository, "git", "-c", "user.name=test", "-c", "user.email=", "-c",
        "commit.gpgsign=false", "commit", "--quiet", "--message=Test")


def copy_of(clone, directory):
    """A clone to change.  It keeps its objects and their times, so little is compiled."""
    return shutil.copytree(clone, directory / "copy", symlinks=True)


def set_version(source, version):
    control = source / "stream.control"
    control.write_text(control.read_text().replace(f"'{VERSION}'", f"'{version}'"))


@pytest.fixture(scope="module", autouse=True)
def plain_builds():
    """Build as a user does, who asks for no assertions, but without optimizing."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ASSERTIONS")
        patch.delenv("MAKEFLAGS", raising=False)
        patch.setenv("COPT", QUICK_BUILD)
        yield


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A git clone of the checkout, as it would be with every change committed."""
    directory = tmp_path_factory.mktemp("packages")
    with locked(ROOT):
        origin = shutil.copytree(ROOT, directory / "origin", ignore=shutil.ignore_patterns(
            ".git", "build", "*.o", "*.bc", "*_cache", "__pycache__"))
    run(origin, "git", "init", "--quiet")
    commit_all(origin)
    run(directory, "git", "clone", "--quiet", "origin", "clone")
    return directory / "clone"


def assert_readme_example_runs(install, readme):
    example = re.search(r"```sql\n(.*?)```", readme.read_text(), re.DOTALL)[1]
    answer = example.splitlines()[-1].split("-- ")[1]
    with installed(install) as installation:
        # A link would be to what the system happens to have.
        assert not any(path.is_symlink() for path in installation.root.rglob("stream[._-]*"))
        with Cluster(installation, BARE_STATEMENTS) as cluster:
            cluster.psql("CREATE EXTENSION stream")
            assert answer in cluster.psql(example)


@pytest.mark.skipif("--enable-cassert" in str(pg_config("--configure")),
                    reason="this PostgreSQL has assertions, and so has all that is built for it")
def test_plain_install_has_no_assertions_even_after_a_build_with_them(clone, tmp_path):
    source = next(path for path in sorted(clone.glob("src/**/*.c"))
                  if "\tAssert(" in path.read_text())
    make("ASSERTIONS=1", str(source.with_suffix(".o").relative_to(clone)), source=clone)
    assert has_assertions(source.with_suffix(".o"))

    make_install(tmp_path, clone)
    assert {library.name: has_assertions(library) for library in tmp_path.rglob("*.so")} == \
        {"stream.so": False, "stream_grammar.so": False, "stream_connect.so": False}


def test_clone(clone):
    assert_readme_example_runs(lambda root: make_install(root, clone), clone / "README.md")
    assert run(clone, "git", "status", "--porcelain") == ""


def test_archive(clone, tmp_path):
    name = f"stream-{META['version']}"
    run(clone, "make", "dist")
    with zipfile.ZipFile(clone / "build" / f"{name}.zip") as archive:
        archive.extractall(tmp_path)
    source = tmp_path / name

    meta = json.loads((source / "META.json").read_text())
    assert meta.keys() >= {"name", "version", "abstract", "maintainer", "license", "meta-spec"}
    assert all((source / meta["provides"]["stream"][key]).exists() for key in ("file", "docfile"))
    assert list(tmp_path.iterdir()) == [source] and not list(source.rglob("*.o"))
    assert_readme_example_runs(lambda root: make_install(root, source), source / "README.md")


def test_archive_is_refused_if_the_versions_differ(clone, tmp_path):
    source = copy_of(clone, tmp_path)
    set_version(source, "99.1")
    commit_all(source)
    done = subprocess.run(["make", "dist"], cwd=source, capture_output=True, text=True)
    assert done.returncode != 0 and "META.json must be 99.1.0" in done.stderr


@pytest.mark.skipif(not pg_config("--pkglibdir").is_relative_to("/usr/lib/postgresql"),
                    reason="this PostgreSQL is not from a Debian package")
def test_debian_package(clone):
    run(clone, "make", f"-j{os.cpu_count()}", "deb")
    connectors, package = sorted((clone / "build").glob("*.deb"))
    server = f"postgresql-{pg_config('--pkglibdir').parent.name}"

    assert package.name.startswith(f"{server}-stream_{VERSION}-1_")
    assert re.fullmatch(rf"{server}, libc6 \(>= [\d.]+\)\n",
                        run(clone, "dpkg-deb", "--field", package, "Depends"))
    assert connectors.name.startswith(f"{server}-stream-connect_{VERSION}-1_")
    assert re.match(rf"{server}-stream \(= {VERSION}-1\), .*libcurl.*librdkafka",
                    run(clone, "dpkg-deb", "--field", connectors, "Depends"))
    for each in package, connectors:
        listing = run(clone, "dpkg-deb", "--contents", each)
        assert ("stream_connect." in listing) == (each == connectors)
        for line in listing.splitlines():
            assert re.match(r"(drwxr-xr-x|-rw-r--r--) root/root .* \./(usr/.*)?$", line)

    def extract(*packages):
        return lambda root: [run(clone, "dpkg-deb", "--extract", each, root) for each in packages]

    assert_readme_example_runs(extract(package), clone / "README.md")
    with installed(extract(package, connectors)) as installation, Cluster(installation) as cluster:
        assert cluster.psql("CREATE EXTENSION stream_connect CASCADE;"
                            "SELECT count(*) FROM stream.connectors", "-At") == "0\n"


def test_upgrade_to_a_later_version(clone, tmp_path):
    with installed(lambda root: make_install(root, clone)) as installation, \
            Cluster(installation) as cluster:
        with create_database(cluster, "old") as old:
            cql(old, """CREATE STREAM s (a int);
                        CREATE CONTINUOUS VIEW v AS SELECT sum(a) FROM s [ROWS 3]""")
            old.execute("INSERT INTO s VALUES (1), (2), (4)")
            sync(old)

        # The steps of doc/packaging.md
        later = copy_of(clone, tmp_path)
        addition = "CREATE FUNCTION stream.added() RETURNS int RETURN 42;\n"
        set_version(later, "99.1")
        (later / "src/sql/install/99-added.sql").write_text(addition)
        (later / f"src/sql/stream--{VERSION}--99.1.sql").write_text(addition)
        commit_all(later)
        assert run(later, "git", "ls-files", "src/sql/*99.1.sql").split() == \
            [f"src/sql/stream--{VERSION}--99.1.sql"]

        cluster.stop()
        make_install(installation.root, later)
        cluster.start()

        with connect(cluster, "old") as old, create_database(cluster, "new") as new:
            old.execute("INSERT INTO s VALUES (8)")
            old.execute("ALTER EXTENSION stream UPDATE")
            old.execute("INSERT INTO s VALUES (16)")
            sync(old)
            assert rows(old, "TABLE v") == [(28,)]
            for database in (old, new):
                assert value(database, "SELECT extversion FROM pg_extension "
                                       "WHERE extname = 'stream'") == "99.1"
                assert value(database, "SELECT stream.added()") == 42
            assert rows(old, MEMBERS) == rows(new, MEMBERS)
