"""What the README tells a newcomer to do works."""

import re
import subprocess
import sys

from tools.cluster import ROOT


def test_example_gives_the_answer_in_its_comment():
    example = re.search(r"```sql\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    answer = example.splitlines()[-1].split("-- ")[1]
    done = subprocess.run([sys.executable, "-m", "tools.psql"], input=example, cwd=ROOT,
                          capture_output=True, text=True)
    assert "ERROR" not in done.stderr
    assert answer in done.stdout


def test_demo_shows_every_trade_in_its_views():
    shown = subprocess.run([sys.executable, "-m", "tools.demo", "1"], cwd=ROOT, check=True,
                           capture_output=True, text=True).stdout
    counts = re.findall(r"^ [A-Z]{4} \| +(\d+) \| +\d+\.\d\d", shown, re.MULTILINE)
    assert "2,000 trades sent" in shown
    assert sum(map(int, counts)) == 2000
