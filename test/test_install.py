"""make install behaves as in any PGXS extension."""

import stat
import subprocess

from tools.cluster import PG_CONFIG, ROOT, pg_config


def test_install_puts_three_files_in_the_usual_places(tmp_path):
    subprocess.run(["make", "-s", "install", "with_llvm=no", f"PG_CONFIG={PG_CONFIG}",
                    f"DESTDIR={tmp_path}"], cwd=ROOT, check=True)
    extension = pg_config("--sharedir") / "extension"
    sources = {pg_config("--pkglibdir") / "stream.so": ROOT / "stream.so",
               extension / "stream.control": ROOT / "stream.control",
               extension / "stream--0.1.sql": ROOT / "src/sql/stream--0.1.sql"}

    installed = {"/" / path.relative_to(tmp_path): path
                 for path in tmp_path.rglob("*") if not path.is_dir()}
    assert installed.keys() == sources.keys()
    for place, path in installed.items():
        assert path.read_bytes() == sources[place].read_bytes()
        assert path.stat().st_mode & stat.S_IROTH, "the server's user must be able to read it"
