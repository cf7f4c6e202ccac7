"""Check that the folders of src/ include only what doc/architecture.md says they use."""

import re
import sys

from tools.cluster import ROOT

SOURCE = ROOT / "src"


def main() -> int:
    page = (ROOT / "doc/architecture.md").read_text()
    allowed: dict[str, set[str]] = {}
    problems = []

    for folder, uses in re.findall(r"^\| `([\w/]+)/` \|[^|]*\|([^|]*)\|$", page, re.MULTILINE):
        # Using only folders from earlier lines rules out cycles.
        names = re.findall(r"[\w/]+", uses)
        problems += [f"{folder} is listed before {used}, which it uses"
                     for used in names if used not in allowed]
        allowed[folder] = {folder, *names}

    for path in sorted(SOURCE.glob("*/**/*.[ch]")):
        folder = str(path.parent.relative_to(SOURCE))
        for used, header in re.findall(r'#include "([\w/]+)/(\w+\.h)"', path.read_text()):
            if (SOURCE / used / header).exists() and used not in allowed.get(folder, ()):
                problems.append(f"{path.relative_to(ROOT)} includes {used}/{header}")

    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
