"""Pack the latest commit as an archive for PGXN, in the directory given."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tools.cluster import ROOT


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True)


def release() -> str:
    """The control file's version in the three parts that PGXN wants, if META.json agrees."""
    control = re.search(r"^default_version = '(.*)'", git("show", "HEAD:stream.control"), re.M)
    if control is None:
        sys.exit("stream.control has no default_version.")
    version = control[1] + ".0" * (2 - control[1].count("."))

    meta = json.loads(git("show", "HEAD:META.json"))
    if {meta["version"], meta["provides"]["stream"]["version"]} != {version}:
        sys.exit(f"Both versions in META.json must be {version}, to match stream.control.")
    return version


def main(directory: Path) -> None:
    if not (ROOT / ".git").exists():
        sys.exit("The archive is made from a git clone, which this is not.")
    if git("status", "--porcelain"):
        print("Changes that are not committed are left out.", file=sys.stderr)

    name = f"stream-{release()}"
    archive = directory / f"{name}.zip"
    directory.mkdir(parents=True, exist_ok=True)
    git("archive", f"--prefix={name}/", f"--output={archive.resolve()}", "HEAD")
    print(archive)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
