"""A ROWS window with a SLIDE takes each of a transaction's stragglers once."""

from support import cql, rows, sync


def test_stragglers_that_complete_slides(db):
    cql(db, """CREATE STREAM s (ts timestamptz, n int) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW slid AS
                   SELECT ISTREAM(array_agg(n ORDER BY n) AS held) FROM s [ROWS 4 SLIDE 3]
                   HAVING count(*) > 0""")
    for numbers in [8, 9], [1, 2, 3, 4, 5, 6, 7]:
        db.execute("INSERT INTO s SELECT to_timestamp(n), n FROM unnest(%s) n", [numbers])
    sync(db)
    assert rows(db, "SELECT held FROM slid ORDER BY stream_seq") == [
        ([1, 2, 3],), ([3, 4, 5, 6],), ([6, 7, 8, 9],)]
