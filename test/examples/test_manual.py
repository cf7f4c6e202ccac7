"""The examples of the manual's pages give the results that the pages show.

A page takes part by having the line <!-- tested -->. Its ```sql blocks then run in order, in one
psql session on a new database, in UTC. A ```text block that comes straight after one is what psql
must print for it, notices and errors included. Spacing and rules are ignored, and "..." stands for
any part of a line. A block that shows no result must raise no error. The line <!-- not run -->
exempts the block that follows it.
"""

import re
import subprocess

import pytest

from tools.cluster import ROOT

PAGES = [path for path in sorted([*ROOT.glob("doc/*.md"), *ROOT.glob("examples/**/README.md")])
         if "node_modules" not in path.parts and "\n<!-- tested -->\n" in path.read_text()]
EXAMPLE = re.compile(r"^(?P<exempt><!-- not run -->\n+)?```sql\n(?P<sql>(?:(?!```).*\n)*)```\n"
                     r"(?:\n*```text\n(?P<shown>(?:(?!```).*\n)*)```)?", re.MULTILINE)
SEPARATOR = "-- the next example --"


def significant_lines(output):
    return [" ".join(line.split()) for line in output.splitlines() if line.strip("-+ ")]


def as_shown(printed, shown):
    """The printed lines, but with the shown line in place of each that it stands for."""
    def matches(pattern, line):
        return re.fullmatch(".*".join(map(re.escape, pattern.split("..."))), line)

    return [shown[number] if number < len(shown) and matches(shown[number], line) else line
            for number, line in enumerate(printed)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(db, shared_cluster, page):
    examples = [each for each in EXAMPLE.finditer(page.read_text()) if not each["exempt"]]
    assert any(each["shown"] for each in examples)
    outputs = subprocess.run(
        [shared_cluster.bindir / "psql", "--no-psqlrc", "--quiet", "--pset=footer=off"],
        input=f"\\echo {SEPARATOR}\n".join(each["sql"] for each in examples), text=True,
        env={**shared_cluster.environment(db.info.dbname), "PGTZ": "UTC"}, check=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout.split(SEPARATOR)

    assert len(outputs) == len(examples)
    for example, output in zip(examples, outputs):
        if example["shown"] is None:
            assert "ERROR:" not in output, example["sql"]
        else:
            shown = significant_lines(example["shown"])
            assert as_shown(significant_lines(output), shown) == shown, example["sql"] + output
