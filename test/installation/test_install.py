"""make install behaves as in any PGXS extension."""

import os
import re
import stat
import subprocess
from pathlib import Path

from support import has_assertions, value
from tools.cluster import PG_CONFIG, ROOT, locked, make, make_install, pg_config
from tools.released import RELEASES


def test_install_puts_its_files_in_the_usual_places(tmp_path):
    make_install(tmp_path)
    extension = pg_config("--sharedir") / "extension"
    version = re.search("default_version = '(.*)'", (ROOT / "stream.control").read_text())[1]
    scripts = [ROOT / f"src/sql/stream--{version}.sql", *ROOT.glob("src/sql/stream--*--*.sql"),
               ROOT / f"src/connect/sql/stream_connect--{version}.sql",
               ROOT / "stream.control", ROOT / "stream_connect.control"]
    sources = {**{pg_config("--pkglibdir") / library: ROOT / library
                  for library in ("stream.so", "stream_grammar.so", "stream_connect.so")},
               **{extension / script.name: script for script in scripts}}

    installed = {"/" / path.relative_to(tmp_path): path
                 for path in tmp_path.rglob("*") if not path.is_dir()}
    assert installed.keys() == sources.keys()
    for place, path in installed.items():
        assert path.read_bytes() == sources[place].read_bytes()
        assert path.stat().st_mode & stat.S_IROTH, "the server's user must be able to read it"


def test_install_says_so_if_it_leaves_the_connectors_out(tmp_path):
    header = tmp_path / "include/librdkafka/rdkafka.h"
    header.parent.mkdir(parents=True)
    header.write_text("#error This hides the system's header.\n")
    make_install(tmp_path / "whole")
    with locked(ROOT):
        said = subprocess.check_output(
            ["make", "-s", "install", "with_llvm=no", f"PG_CONFIG={PG_CONFIG}",
             f"DESTDIR={tmp_path}/part"],
            cwd=ROOT, text=True, env={**os.environ, "CPATH": str(tmp_path / "include")})

    assert "stream_connect is left out, for lack of librdkafka/rdkafka.h." in said
    assert {path.name for path in tmp_path.glob("part/**/stream*")} == \
        {path.name for path in tmp_path.glob("whole/**/stream*") if "connect" not in path.name}


def test_every_release_can_be_updated(db):
    assert set(RELEASES) <= set(value(db, """
        SELECT array_agg(source) || extversion FROM pg_extension, pg_extension_update_paths(extname)
        WHERE extname = 'stream' AND target = extversion AND path IS NOT NULL
        GROUP BY extversion"""))


def test_uninstall_leaves_no_file(tmp_path):
    make_install(tmp_path)
    make("uninstall", f"DESTDIR={tmp_path}")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_only_the_optional_library_can_change_the_servers_code(installation):
    assert b"mprotect" in (ROOT / "stream_grammar.so").read_bytes()
    assert b"mprotect" not in (ROOT / "stream.so").read_bytes()


def test_the_tested_library_has_assertions(db):
    directory = value(db, "SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'")
    assert has_assertions(Path(directory) / "stream.so")
