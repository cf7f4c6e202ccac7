"""What the README tells a newcomer to do works."""

import re
import subprocess
import sys

from tools.cluster import ROOT


def test_example_gives_the_answers_in_its_comments():
    example = re.search(r"```sql\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    answers = re.findall(r"^SELECT \* .*-- (.*)", example, re.MULTILINE)
    done = subprocess.run([sys.executable, "-m", "tools.psql"], input=example, cwd=ROOT,
                          capture_output=True, text=True)
    assert "ERROR" not in done.stderr
    assert len(answers) == 2 and all(answer in done.stdout for answer in answers)


def demo(scene):
    return subprocess.run([sys.executable, "-m", "tools.demo", scene, "--seconds=1"], cwd=ROOT,
                          check=True, stdout=subprocess.PIPE, text=True).stdout


def test_demo_counts_every_trade_through_a_late_one_and_a_crash():
    shown = demo("views")
    assert (ROOT / "examples/trades.sql").read_text() in shown
    counts = re.findall(r"^ [A-Z]{4} \| +(\d+) \| +\d+\.\d\d", shown, re.MULTILINE)
    assert "2,000 trades sent" in shown
    assert sum(map(int, counts)) == 2000

    before, after = re.findall(r"\d \| +(\d+) \| +(\d+)", shown.split("== A late trade")[1])
    assert [int(new) - int(old) for old, new in zip(before, after)] == [1, 1_000_000]
    assert "102,001 trades were committed" in shown and re.search(r"-\n +102001\n", shown)


def test_demo_takes_a_topic_through_a_view_into_a_topic():
    shown = demo("kafka")
    assert re.search(r"trades_in +\| source +\| running +\| +2000 ", shown)
    sent = re.search(r"bars_out +\| sink +\| running +\| +([1-9]\d*) \| +0", shown)[1]
    assert f"kcat finds {sent} messages in the topic bars" in shown
