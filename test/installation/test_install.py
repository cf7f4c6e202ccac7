"""make install behaves as in any PGXS extension."""

import re
import stat
from pathlib import Path

from support import has_assertions, value
from tools.cluster import ROOT, make, make_install, pg_config
from tools.released import RELEASES


def test_install_puts_its_files_in_the_usual_places(tmp_path):
    make_install(tmp_path)
    extension = pg_config("--sharedir") / "extension"
    version = re.search("default_version = '(.*)'", (ROOT / "stream.control").read_text())[1]
    scripts = [ROOT / f"src/sql/stream--{version}.sql", *ROOT.glob("src/sql/stream--*--*.sql")]
    sources = {pg_config("--pkglibdir") / "stream.so": ROOT / "stream.so",
               pg_config("--pkglibdir") / "stream_grammar.so": ROOT / "stream_grammar.so",
               extension / "stream.control": ROOT / "stream.control",
               **{extension / script.name: script for script in scripts}}

    installed = {"/" / path.relative_to(tmp_path): path
                 for path in tmp_path.rglob("*") if not path.is_dir()}
    assert installed.keys() == sources.keys()
    for place, path in installed.items():
        assert path.read_bytes() == sources[place].read_bytes()
        assert path.stat().st_mode & stat.S_IROTH, "the server's user must be able to read it"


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
