"""Views' tables take primary keys, unique indexes and foreign keys."""

import random

import pytest

from support import cql, each_cache, reload_views, rows, status_of, sync, value, wait_until

RANKS = "SELECT id, score, row_number() OVER (ORDER BY score DESC, id) AS place FROM scores"
QUERIES = {
    "filter": "SELECT id, score FROM scores WHERE score > 10",
    "joined": "SELECT id, score, name FROM scores LEFT JOIN teams USING (team)",
    "top": "SELECT id, score FROM scores ORDER BY score DESC, id LIMIT 20",
    "ranks": RANKS,
    "sums": "SELECT team AS id, sum(score) FROM scores GROUP BY 1 HAVING count(*) > 1",
}


@pytest.fixture
def scores(db):
    db.execute("""
        CREATE TABLE scores (id int PRIMARY KEY, team int, score int);
        CREATE TABLE teams (team int PRIMARY KEY, name text);
        INSERT INTO scores SELECT i, i % 10, i * 10 FROM generate_series(1, 3) i;
        INSERT INTO teams SELECT i, 'team ' || i FROM generate_series(0, 7) i;
        CREATE TABLE writes (xid xid8, view name, operation text, id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          INSERT INTO writes
            VALUES (pg_current_xact_id(), TG_TABLE_NAME, TG_OP, coalesce(NEW.id, OLD.id));
          RETURN NULL; END $$""")


def watch(db, view):
    db.execute(f"""CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON {view}
                   FOR EACH ROW EXECUTE FUNCTION note()""")


@each_cache
def test_each_key_is_written_once_in_a_step(db, scores):
    db.execute("INSERT INTO scores SELECT i, i % 10, i FROM generate_series(4, 1500) i")
    for name, query in QUERIES.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} AS {query}")
    sync(db)
    for name in QUERIES:
        db.execute(f"ALTER TABLE {name} ADD PRIMARY KEY (id)")
        watch(db, name)
    db.execute("CREATE UNIQUE INDEX ON ranks (place)")
    chance = random.Random(1)
    for turn in range(4):
        db.execute(f"""
            UPDATE scores SET score = (score * 7 + {turn}) % 1000, team = (team + id) % 10
              WHERE id % 3 = {chance.randrange(3)};
            DELETE FROM scores WHERE id % 50 = {chance.randrange(50)};
            INSERT INTO scores VALUES ({2000 + turn}, 1, 999);
            UPDATE teams SET name = name || '!' WHERE team = {chance.randrange(8)}""")
        sync(db)
        for name, query in QUERIES.items():
            assert status_of(db, name) == ("running", None)
            assert sorted(rows(db, f"TABLE {name}")) == sorted(rows(db, query))
        if turn == 1:
            reload_views(db)
    assert rows(db, "SELECT view, id FROM writes GROUP BY xid, view, id HAVING count(*) > 1") == []
    assert value(db, "SELECT count(DISTINCT view) FROM writes WHERE operation = 'UPDATE'") >= 4


@pytest.mark.parametrize("constraint", [
    "UNIQUE (place)", "UNIQUE (place) DEFERRABLE", "EXCLUDE (place WITH =)"])
def test_rows_swap_places(db, scores, constraint):
    cql(db, f"CREATE CONTINUOUS VIEW v AS {RANKS}")
    sync(db)
    db.execute(f"ALTER TABLE v ADD PRIMARY KEY (id), ADD {constraint}")
    watch(db, "v")
    db.execute("UPDATE scores SET score = 25 WHERE id = 1")
    sync(db)
    assert rows(db, "SELECT id FROM v ORDER BY place") == [(3,), (1,), (2,)]
    assert rows(db, "SELECT operation, id FROM writes ORDER BY id") == [("UPDATE", 1),
                                                                        ("UPDATE", 2)]


@pytest.mark.parametrize("key", ["UNIQUE (score)", "UNIQUE (score) DEFERRABLE",
                                 "EXCLUDE (score WITH =)"])
def test_duplicate_that_stays_fails_the_view(db, scores, key):
    cql(db, "CREATE CONTINUOUS VIEW v AS SELECT id, score FROM scores")
    sync(db)
    db.execute(f"ALTER TABLE v ADD PRIMARY KEY (id), ADD {key}")
    db.execute("UPDATE scores SET score = 20 WHERE id = 1")
    wait_until(lambda: status_of(db, "v")[0] == "failed")
    assert "v_score" in status_of(db, "v")[1]
    assert value(db, "SELECT score FROM v WHERE id = 1") == 10


def test_partial_index_on_an_expression_is_a_key(db, scores):
    cql(db, "CREATE CONTINUOUS VIEW v AS SELECT id, name FROM scores JOIN teams USING (team)")
    sync(db)
    db.execute("CREATE UNIQUE INDEX ON v (lower(name)) WHERE id > 1")
    watch(db, "v")
    db.execute("UPDATE teams SET name = upper(name) WHERE team > 1")
    sync(db)
    assert rows(db, "SELECT operation, id FROM writes ORDER BY id") == [("UPDATE", 2),
                                                                        ("UPDATE", 3)]


def test_foreign_keys_to_and_from_a_view(db, scores):
    cql(db, """CREATE CONTINUOUS VIEW v AS
               SELECT id, team, name, rank() OVER (ORDER BY score) FROM scores
                 JOIN teams USING (team)""")
    sync(db)
    db.execute("""ALTER TABLE v ADD PRIMARY KEY (id), ADD FOREIGN KEY (team) REFERENCES teams;
                  CREATE TABLE notes (id int REFERENCES v ON DELETE CASCADE);
                  INSERT INTO notes VALUES (1), (2), (3)""")
    db.execute("""UPDATE scores SET score = -score; UPDATE teams SET name = upper(name);
                  DELETE FROM scores WHERE id = 2""")
    sync(db)
    assert rows(db, "TABLE v ORDER BY id") == [(1, 1, "TEAM 1", 2), (3, 3, "TEAM 3", 1)]
    assert rows(db, "TABLE notes ORDER BY id") == [(1,), (3,)]


def test_window_that_changes_and_expires_in_one_step(db):
    cql(db, """CREATE STREAM s (at timestamptz, n int) WITH (event_time = at);
               CREATE CONTINUOUS VIEW v WITH (grace = '0') AS
                 SELECT window_start, sum(n) FROM s [TUMBLE 1 MINUTE] GROUP BY 1;
               ALTER TABLE v ADD PRIMARY KEY (window_start);
               INSERT INTO s VALUES ('2020-01-01 10:00Z', 1)""")
    sync(db)
    db.execute("INSERT INTO s VALUES ('2020-01-01 10:00:30Z', 2), ('2020-01-01 10:05Z', 4)")
    sync(db)
    assert rows(db, "SELECT sum FROM v ORDER BY window_start") == [(3,), (4,)]
