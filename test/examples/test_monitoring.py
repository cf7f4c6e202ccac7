"""examples/monitoring, under the real exporter and the real Prometheus, both on loopback."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest

from support import cql, sync, wait_until
from tools.cluster import ROOT

EXAMPLE = ROOT / "examples/monitoring"
UNPACKED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "stream/unpacked"


def program(name):
    return (shutil.which(name, path=f"{os.environ['PATH']}:{UNPACKED}/usr/bin")
            or pytest.skip(f"{name} is not installed"))


@contextmanager
def serving(command, log, environment):
    """Run a server on a port of the system's choosing, and give its address."""
    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r'msg="Listening on" address=(127\.0\.0\.1:\d+)', log.read_text())

    with open(log, "w") as output, subprocess.Popen(
            [*command, "--web.listen-address=127.0.0.1:0"], cwd=log.parent, env=environment,
            stdout=output, stderr=output) as process:
        try:
            yield wait_until(address)[1]
        finally:
            process.kill()


def ask(prometheus, path):
    """Prometheus answers 503 until it is ready."""
    try:
        with build_opener(ProxyHandler({})).open(f"http://{prometheus}/api/v1/{path}") as response:
            return json.load(response)["data"]
    except OSError:
        return None


def samples(prometheus, expression, label):
    found = ask(prometheus, f"query?query={quote(expression)}") or {"result": []}
    return {each["metric"].get(label): float(each["value"][1]) for each in found["result"]}


def firing(prometheus):
    return [(alert["labels"]["alertname"], alert["annotations"]["summary"])
            for alert in ask(prometheus, "alerts")["alerts"] if alert["state"] == "firing"]


@pytest.fixture
def prometheus(db, shared_cluster, new_role, tmp_path):
    """The example's configuration, for a role that is only in pg_monitor, and scraped often."""
    role = new_role("prometheus")
    db.execute(f"GRANT pg_monitor TO {role}; CREATE EXTENSION stream_connect")
    shutil.copy(EXAMPLE / "alerts.yaml", tmp_path)
    (tmp_path / "queries.yaml").write_text(
        (EXAMPLE / "queries.yaml").read_text() + (EXAMPLE / "connectors.yaml").read_text())
    source = f"host={shared_cluster.directory} user={role} dbname={db.info.dbname} sslmode=disable"

    with ExitStack() as stack:
        exporter = stack.enter_context(serving(
            [program("prometheus-postgres-exporter"), "--extend.query-path=queries.yaml",
             "--disable-default-metrics", "--disable-settings-metrics", "--no-collector.bgwriter",
             "--no-collector.database"], tmp_path / "exporter.log", {"DATA_SOURCE_NAME": source}))
        (tmp_path / "prometheus.yaml").write_text(
            (EXAMPLE / "prometheus.yaml").read_text().replace("127.0.0.1:9187", exporter)
            .replace("15s", "1s"))
        yield stack.enter_context(serving(
            [program("prometheus"), "--config.file=prometheus.yaml", "--storage.tsdb.path=data"],
            tmp_path / "prometheus.log", {}))


@pytest.mark.slow
def test_a_failed_view_raises_the_alert(db, prometheus, receiver):
    db.execute(f"CREATE SERVER pager FOREIGN DATA WRAPPER webhook OPTIONS (url '{receiver.url}')")
    cql(db, """CREATE STREAM s (n int);
               CREATE CONTINUOUS VIEW "my ""view" AS SELECT sum(n) FROM s;
               ALTER TABLE "my ""view" ADD CONSTRAINT small CHECK (sum < 10);
               CREATE FUNCTION ignore(s) RETURNS void LANGUAGE sql AS '';
               CREATE CONTINUOUS TRIGGER t ON s FOR EACH EVENT EXECUTE FUNCTION ignore;
               CREATE CONTINUOUS SINK page FROM s INTO SERVER pager""")
    db.execute("SELECT stream.read(NULL::s, 'c'); INSERT INTO s VALUES (1), (2)")
    sync(db)
    wait_until(lambda: samples(prometheus, "stream_view_events_total", "name")
               == {'"my ""view"': 2})
    assert firing(prometheus) == []

    # Each column of the queries is a metric, and each expression of the README is valid.
    queries = (EXAMPLE / "queries.yaml").read_text() + (EXAMPLE / "connectors.yaml").read_text()
    declared = {f"{section}_{column}"
                for section, body in re.findall(r"^(\w+):\n((?: .*\n)+)", queries, re.MULTILINE)
                for column in re.findall(r"- (\w+): \{usage: [GC]", body)}
    wait_until(lambda: declared - set(samples(prometheus, '{__name__=~"stream_.*"}', "__name__"))
               == {"stream_problem_seconds"})
    graphs = re.findall(r"\| `(.*)` \|", (EXAMPLE / "README.md").read_text().split("## Graphs")[1])
    assert graphs and wait_until(lambda: all(samples(prometheus, each, "name") for each in graphs))

    db.execute("INSERT INTO s VALUES (100)")
    assert wait_until(lambda: firing(prometheus)) == [
        ("StreamReaderFailed", f'"my ""view" in {db.info.dbname} has failed.')]
    cql(db, """ALTER TABLE "my ""view" DROP CONSTRAINT small;
               ALTER CONTINUOUS VIEW "my ""view" RESUME""")
    wait_until(lambda: not firing(prometheus))


def test_each_problem_raises_one_alert(tmp_path):
    """promtool plays 40 minutes of samples through the rules, at once."""
    def case(series, values, expression, expected):
        return {"interval": "1m", "input_series": [{"series": each, "values": values}
                                                   for each in series],
                "promql_expr_test": [{"expr": expression, "eval_time": "40m", "exp_samples": [
                    {"labels": labels, "value": 1} for labels in expected]}]}

    alerts = 'ALERTS{alertstate="firing"}'
    table = (ROOT / "doc/monitoring.md").read_text().split("| `problem` |")[1].split("\n\n")[0]
    problems = [f'{{problem="{problem}"}}' for row in table.splitlines()[2:]
                for problem in re.findall(r"`(.*?)`", row.split("|")[1])]
    watched = 'stream_database_problems{datname="app"}'
    assert len(problems) > 10
    (tmp_path / "cases.yaml").write_text(json.dumps({
        "rule_files": [str(EXAMPLE / "alerts.yaml")], "tests": [
            case([watched, *(f"stream_problem_seconds{each}" for each in problems)], "1+0x40",
                 f"count by (problem) ({alerts})", problems),
            case([watched, "stream_stream_shed_total"], "0+0x40", alerts, []),
            case([watched, "stream_stream_shed_total"], "0+1x40",
                 f"count by (alertname) ({alerts})", ['{alertname="StreamEventsShed"}']),
            case([watched], "0+0x20 stale", f"count by (datname) ({alerts})",
                 ['{datname="app"}', "{}"])]}))
    done = subprocess.run([program("promtool"), "test", "rules", tmp_path / "cases.yaml"],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
