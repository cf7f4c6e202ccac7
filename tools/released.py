"""Released versions of the extension, built from git history, and what they stored.

    python3 -m tools.released 0.1

makes that version's fixture again: dump.sql, from the scripts beside it.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

from tools.cluster import ROOT, Cluster, installed, locked, make_install


@dataclass(frozen=True)
class Release:
    commit: str
    fixture: Path  # has running.sql, waiting.sql and dump.sql

    def is_in_history(self) -> bool:
        """A shallow clone and an archive lack the commit."""
        return shutil.which("git") is not None and subprocess.run(
            ["git", "cat-file", "-e", f"{self.commit}^{{commit}}"], cwd=ROOT,
            stderr=subprocess.DEVNULL).returncode == 0

    def source(self, optimize: bool = False) -> Path:
        """The release's files. They stay under build/, so that make compiles them only once.

        An optimized build has its own copy, since make would take the other's objects as current.
        """
        directory = ROOT / "build/released" / (self.commit + ("-optimized" if optimize else ""))
        with locked(ROOT):
            if not (directory / ".complete").exists():
                archive = subprocess.check_output(["git", "archive", self.commit], cwd=ROOT)
                with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                    files.extractall(directory)
                (directory / ".complete").touch()
        return directory

    def install(self, destination: Path, optimize: bool = False) -> None:
        make_install(destination, self.source(optimize), optimize=optimize)

    def populate(self, cluster: Cluster, database: str, shutdown: str = "fast") -> None:
        """Run the fixture's scripts, the second with no worker, so that its work is left undone.

        The cluster is left running, and gets its workers back at its next start.
        """
        cluster.psql(f"CREATE DATABASE {database}")
        cluster.psql((self.fixture / "running.sql").read_text(), database=database)
        cluster.stop(shutdown)
        cluster.start("-c max_worker_processes=0")
        cluster.psql((self.fixture / "waiting.sql").read_text(), database=database)


RELEASES = {
    "0.1": Release("504f9426fb64f6a9b78ff3511fcf864db199dd29", ROOT / "test/support/format1"),
}


def trim(dump: str) -> str:
    """Remove pg_dump's comments, and its \\restrict lines, which older psql programs refuse."""
    dump = re.sub(r"^\n*--\n-- .*\n--\n+", "", dump, flags=re.MULTILINE)
    return re.sub(r"^(\\(un)?restrict |-- Dumped ).*\n+", "", dump, flags=re.MULTILINE)


def available(version: str) -> Release:
    """A release, or an exit if it cannot be installed beside this checkout's build."""
    release = RELEASES[version]
    if os.environ.get("STREAM_IN_PLACE"):
        sys.exit("This would replace the installed extension. Unset STREAM_IN_PLACE.")
    if not release.is_in_history():
        sys.exit(f"Version {version} is commit {release.commit}, which this checkout lacks.")
    return release


def main(version: str) -> None:
    release = available(version)
    with installed(release.install) as installation, \
            Cluster(installation, {"fsync": "off"}) as cluster:
        release.populate(cluster, "fixture")
        dump = subprocess.check_output([cluster.bindir / "pg_dump", "--no-owner"], text=True,
                                       env=cluster.environment("fixture"))
    (release.fixture / "dump.sql").write_text(
        f"-- What version {version} stored. Made by: python3 -m tools.released {version}\n"
        + trim(dump))


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in RELEASES:
        sys.exit(f"Usage: python3 -m tools.released {{{' | '.join(RELEASES)}}}")
    main(sys.argv[1])
