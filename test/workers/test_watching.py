"""stream.explain_query, stream.graph, and what a member of pg_monitor sees."""

import json
import re
import subprocess
from xml.etree import ElementTree

import psycopg
import pytest

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import restart
from support.receiver import Reply
from support.sinks import create_server
from support.sources import load

WITHHELD = "<insufficient privilege>"
STREAM = "CREATE STREAM s (ts timestamptz, k text, v int) WITH (event_time = ts, retention = '2 h')"


def explain_query(db, query):
    return [line for line, in rows(db, "SELECT stream.explain_query(%s)", [query])]


def test_explain_query_gives_the_plan_and_the_growth_of_its_state(db):
    cql(db, f"{STREAM}; CREATE TABLE t (k text, price int)")
    cases = {
        "SELECT v FROM s WHERE v > 1": ("none", None),
        "SELECT sum(v) FROM s": ("of a fixed size", "one group"),
        "SELECT v FROM s ORDER BY v LIMIT 3": ("of a fixed size", "the top rows"),
        "SELECT k, count(*) FROM s GROUP BY k": ("grows with each new key", "each group, for ever"),
        "SELECT v FROM s [PARTITION BY k ROWS 1]": ("grows with each new key", "the last rows"),
        "SELECT lag(v) OVER (PARTITION BY k ORDER BY ts) FROM s":
            ("grows with each new key", "each row for '02:00:00'"),
        "SELECT max(v) FROM s [ROWS 10]": ("bounded", "its events"),
        "SELECT ISTREAM(sum(v) OVER (ORDER BY ts RANGE '1 s' PRECEDING)) FROM s":
            ("bounded", "while a frame can reach it"),
        "SELECT count(DISTINCT v) FROM s": ("grows with every event", "each value"),
        "SELECT a.v FROM s a JOIN s b USING (k)": ("grows with every event", "each row, for ever"),
        "SELECT k, sum(price) FROM t GROUP BY k": ("bounded", "while the input has it"),
        "SELECT k, max(v) FROM s [RANGE 1 HOUR SLIDE 1 MINUTE] GROUP BY k": ("bounded", "group"),
        "SELECT count(*) FROM s WHERE ts > now() - interval '1 h'": ("bounded", "comparison"),
        "SELECT a.v FROM s a JOIN s b ON b.ts BETWEEN a.ts AND a.ts + interval '1 s'":
            ("bounded", "touched it for '02:00:00'"),
        "SELECT window_end, count(*) FROM s [TUMBLE 1 HOUR] GROUP BY 1":
            ("grows with each window", "each group in each window, for ever"),
        "SELECT window_end, count(DISTINCT v) FROM s [TUMBLE 1 HOUR] GROUP BY 1":
            ("bounded", "touched it for '02:00:00'"),
        "WITH (retention = '3 h') AS SELECT window_end, count(*) FROM s [TUMBLE 1 HOUR] GROUP BY 1":
            ("bounded", "until '03:00:00' after it has ended"),
        "WITH (emit = 'final') AS SELECT window_end, count(*) FROM s [TUMBLE 1 HOUR] GROUP BY 1":
            ("bounded", "until it ends")}
    for query, (growth, kept) in cases.items():
        create = f"CREATE CONTINUOUS VIEW v {'' if query.startswith('WITH') else 'AS '}{query}"
        *plan, incremental, state = explain_query(db, create if query.startswith("WITH") else query)
        assert incremental == "Incremental: yes." and state.startswith(f"State: {growth}"), query
        notes = "".join(re.findall(r"  \(keeps (.*)", "\n".join(plan)))
        assert kept in notes if kept else not notes, plan

        with db.transaction(force_rollback=True):
            cql(db, create)
            real = [line for line, in rows(db, "SELECT stream.explain('v')")]
        assert [line.split("  (")[0] for line in plan[1:]] == [
            line.split("  (")[0] for line in real[1:]]
    for query, reason in [
            ("SELECT * FROM t ORDER BY price OFFSET 1;", "an OFFSET without a LIMIT"),
            ("""CREATE CONTINUOUS VIEW v WITH (every = '1 h') AS
                SELECT k, day FROM generate_series('2020-01-01', now(), '1 day') day
                LEFT JOIN t ON k = day::text""", "the current time")]:
        assert explain_query(db, query)[-2].startswith(
            f"Incremental: no. The query is re-evaluated because of {reason}")


def test_explain_query_creates_nothing_and_refuses_as_create_would(db, new_role):
    cql(db, f"{STREAM}; CREATE TABLE t (k text)")
    with db.transaction():
        db.execute("SET TRANSACTION READ ONLY")
        assert explain_query(db, "CREATE STREAM s AS SELECT v FROM s JOIN t USING (k)")
        assert value(db, "SELECT pg_current_xact_id_if_assigned()") is None

    for query, state, position in [
            ("SELECT 'é', nothing FROM s", "42703", 13), ("SELECT 'é' FROM s [RANGE]", "42601", 25),
            ("SELECT 'é' FROM FROM", "42601", 17), ("SELECT 'open", "42601", 8), ("", "42601", 1),
            (" CREATE CONTINUOUS VIEW v WITH (a = 1) AS TABLE s", "22023", 33),
            ("DROP TABLE t", "42601", 1), ("CREATE TABLE u ()", "22023", None),
            ("TABLE s; DROP TABLE t", "22023", None), ("CREATE STREAM u (n int)", "42601", 24)]:
        with pytest.raises(psycopg.Error) as raised:
            explain_query(db, query)
        diag = raised.value.diag
        assert (diag.sqlstate, diag.internal_position) == (state, position and str(position)), query

    db.execute(f"SET ROLE {new_role('stranger')}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        explain_query(db, "TABLE s")


def render(db):
    """What Graphviz makes of the picture: each node's lines of text, and the edges between them."""
    def dot(kind):
        done = subprocess.run(["dot", f"-T{kind}"], input=source, text=True, capture_output=True)
        assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr + source
        return done.stdout

    source = value(db, "SELECT stream.graph()")
    texts = {group.findtext("{*}title"): [text.text for text in group.findall("{*}text")]
             for group in ElementTree.fromstring(dot("svg")).findall(".//{*}g[@class='node']")}
    graph = json.loads(dot("json0"))
    names = [texts[node["name"]][0] for node in graph.get("objects", [])]
    return ({lines[0]: lines[1:] for lines in texts.values()},
            {(names[edge["tail"]], names[edge["head"]]): edge.get("label")
             for edge in graph.get("edges", [])})


def test_graph(db, new_role, receiver):
    assert render(db) == ({}, {})
    create_server(db, "webhook", "pager", url=receiver.url)
    cql(db, """CREATE STREAM s (k int); CREATE STREAM idle (k int); CREATE TABLE t (k int);
               CREATE STREAM d AS SELECT k FROM s WHERE k > 0;
               CREATE CONTINUOUS VIEW known AS SELECT count(*) FROM s JOIN t USING (k);
               CREATE CONTINUOUS VIEW sizes AS SELECT count(*) FROM t;
               CREATE CONTINUOUS VIEW above AS SELECT count + 1 AS n FROM sizes;
               ALTER TABLE above ADD CHECK (n < 5);
               CREATE FUNCTION ignore(d) RETURNS void LANGUAGE sql AS '';
               CREATE CONTINUOUS TRIGGER react ON d FOR EACH EVENT EXECUTE FUNCTION ignore;
               CREATE CONTINUOUS SINK page FROM d INTO SERVER pager""")
    db.execute("SELECT stream.read(NULL::s, 'reader')")
    sync(db)
    db.execute("INSERT INTO t SELECT generate_series(1, 9); INSERT INTO s VALUES (0), (0), (1)")
    sync(db)
    wait_until(lambda: value(db, "SELECT status FROM stream.connectors") == "running")

    nodes, edges = render(db)
    assert {name: lines[0] for name, lines in nodes.items()} == {
        "s": "stream", "idle": "stream", "t": "table", "d": "derived stream", "known": "view",
        "sizes": "view", "above": "view, failed", "react": "trigger", "page": "sink",
        "reader": "consumer"}
    assert nodes["known"][1] == "lag 0.0 s"
    assert edges.pop(("t", "known")) == "lookup"
    rates = {edge: float(label.removesuffix("/s")) for edge, label in edges.items()}
    assert set(rates) == {("s", "d"), ("s", "known"), ("s", "reader"), ("t", "sizes"),
                          ("sizes", "above"), ("d", "react"), ("d", "page")}
    assert 0 < rates["d", "react"] <= 1 and 0 < rates["s", "d"] <= 3 and 0 < rates["t", "sizes"]

    role = new_role("reader")
    db.execute(f"GRANT SELECT ON sizes TO {role}; SET ROLE {role}")
    assert render(db) == ({"sizes": ["view", "lag 0.0 s"], "t": ["table"]}, {("t", "sizes"): None})


def test_awkward_names_stay_text_in_the_graph(db):
    names = ['a"b', "back\\slash\\", "\\N \\l", "<b>&amp; &#65;", "}; x -> y {", "né 流", "node",
             "two\nlines\x01", "%s%n"]
    db.execute("CREATE TABLE t (k int)")
    cql(db, "CREATE STREAM s (k int)")
    for name in names:
        quoted = value(db, "SELECT quote_ident(%s)", ["v" + name])
        cql(db, f"CREATE CONTINUOUS VIEW {quoted} AS TABLE t")
        db.execute("SELECT stream.read(NULL::s, %s)", [name])
    views = [name for name, in rows(db, "SELECT name::text FROM stream.views")]
    assert set(render(db)[1]) == {
        (source, name.replace("\n", r"\x0A").replace("\x01", r"\x01"))
        for source, readers in [("t", views), ("s", names)] for name in readers}


def test_pg_monitor_sees_every_row_and_no_value(db, new_role):
    cql(db, f"""{STREAM};
        CREATE CONTINUOUS VIEW rejecting AS SELECT k::int FROM s;
        CREATE CONTINUOUS VIEW stopping WITH (on_error = 'stop') AS SELECT k::int FROM s;
        CREATE FUNCTION parse(e s) RETURNS void LANGUAGE plpgsql AS 'BEGIN PERFORM e.k::int; END';
        CREATE CONTINUOUS TRIGGER lax ON s FOR EACH EVENT WITH (on_error = 'reject')
            EXECUTE FUNCTION parse;
        CREATE CONTINUOUS TRIGGER strict ON s FOR EACH EVENT EXECUTE FUNCTION parse""")
    db.execute("SELECT stream.read(NULL::s, 'c'); INSERT INTO s VALUES (now(), 'secret', 1)")
    sync(db)

    def everything():
        return {view: [text for text, in rows(db, f"SELECT t::text FROM stream.{view} t")]
                for view in ("streams", "views", "triggers", "consumers", "rejects", "health")}

    full = everything()
    assert [view for view in full if "secret" in str(full[view])] == [
        "views", "triggers", "rejects", "health"]
    role = new_role("monitor")
    db.execute(f"SET ROLE {role}")
    assert not any(everything().values())

    db.execute(f"RESET ROLE; GRANT pg_monitor TO {role}; SET ROLE {role}")
    seen = everything()
    assert [len(each) for each in seen.values()] == [len(each) for each in full.values()]
    assert "secret" not in str(seen)
    assert rows(db, "SELECT event, sqlstate, message FROM stream.rejects") == 2 * [
        (None, "22P02", WITHHELD)]
    assert not rows(db, "SELECT FROM stream.rejects WHERE event ? 'k' OR message ~ 'secret'")
    assert rows(db, "SELECT stream.explain('stopping')") and "failed" in value(
        db, "SELECT stream.graph()")


def test_migrations_and_the_status_views_do_not_wait_for_each_other(db, shared_cluster):
    cql(db, f"{STREAM}; CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
    db.execute("INSERT INTO s VALUES (now(), 'a', 1)")
    sync(db)
    with db.transaction():
        db.execute("TABLE stream.health; SELECT stream.graph()")
        assert not rows(db, """SELECT FROM pg_locks JOIN pg_class ON oid = relation
                               WHERE pid = pg_backend_pid()
                                 AND relnamespace = 'public'::regnamespace""")
    with connect(shared_cluster, db.info.dbname) as migration, migration.transaction():
        cql(migration, "ALTER STREAM s ADD COLUMN note text")
        db.execute("SET lock_timeout = '10 s'")
        assert rows(db, "SELECT events, retention::text, definition FROM stream.streams") == [
            (1, "02:00:00", None)]
        assert rows(db, "SELECT name::text, problem FROM stream.health") == [("v", "paused")]
        assert set(render(db)[1]) == {("s", "v")}


def test_connectors_that_need_a_person(db, receiver):
    def health():
        return rows(db, "SELECT name::text, problem, detail FROM stream.health")

    create_server(db, "webhook", "pager", url=receiver.url)
    cql(db, "CREATE STREAM s (k int); CREATE CONTINUOUS SINK page FROM s INTO SERVER pager")
    assert health() == []
    cql(db, "ALTER CONTINUOUS SINK page PAUSE")
    assert health() == [("page", "paused", "It is waiting for ALTER CONTINUOUS SINK ... RESUME.")]
    cql(db, "ALTER CONTINUOUS SINK page RESUME")
    receiver.default = Reply(503)
    db.execute("INSERT INTO s VALUES (1)")
    (name, problem, detail), = wait_until(health)
    assert (name, problem) == ("page", "stuck") and "503" in detail


def test_a_source_is_drawn_and_its_rejects_need_a_person(db, broker):
    load(db, broker, "CREATE STREAM s (n int)", [{"n": 1}, {"n": "one"}])
    assert rows(db, "SELECT name::text, problem, detail FROM stream.health") == [
        ("inlet", "failed events", "stream.rejects has 1 from the last 5 minutes.")]
    nodes, edges = render(db)
    assert nodes["inlet"][0] == "source" and set(edges) == {("inlet", "s")}


def test_a_rate_leaves_out_the_events_from_before_a_restart(new_cluster):
    cluster = new_cluster()
    db = create_database(cluster, "app")
    cql(db, "CREATE STREAM s (k int); CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    db.execute("INSERT INTO s SELECT generate_series(1, 10000)")
    sync(db)
    with restart(cluster, db) as db:
        db.execute("INSERT INTO s VALUES (1)")
        sync(db)
        assert 0 < float(render(db)[1]["s", "v"].removesuffix("/s")) <= 1
