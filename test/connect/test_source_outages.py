"""What a source's trouble must not do: move its stream's clock, or show a secret."""

import time

import pytest

from support import cql, rows, sync, value, wait_until
from support.sources import await_messages, await_status, create_bus, create_source


@pytest.mark.parametrize("away, back, status", [
    ("DO LANGUAGE cql 'ALTER CONTINUOUS SOURCE inlet PAUSE'",
     "DO LANGUAGE cql 'ALTER CONTINUOUS SOURCE inlet RESUME'", "paused"),
    ("""ALTER SERVER bus OPTIONS (ADD "security.protocol" 'ssl')""",
     """ALTER SERVER bus OPTIONS (DROP "security.protocol")""", "retrying")],
    ids=["paused", "cut off"])
def test_a_stream_is_not_idle_while_its_source_is_away(db, mock_broker, away, back, status):
    topic = mock_broker.new_topic()
    mock_broker.produce(topic, [{"ts": "2024-03-01T00:00:00Z"}])
    create_bus(db, mock_broker)
    cql(db, """CREATE STREAM s (ts timestamptz) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW seconds WITH (emit = 'final') AS
                 SELECT window_start, count(*) FROM s [TUMBLE 1 SECOND] GROUP BY 1""")
    create_source(db, topic)
    await_messages(db, 1)
    db.execute(away)
    await_status(db, status)
    mock_broker.produce(topic, [{"ts": "2024-03-01T00:00:00.5Z"}])
    cql(db, "ALTER STREAM s SET (idle = '100 ms')")
    time.sleep(1.5)
    sync(db)
    assert rows(db, "TABLE seconds") == []
    db.execute(back)
    assert wait_until(lambda: rows(db, "SELECT count FROM seconds")) == [(2,)]
    assert value(db, "SELECT late FROM stream.views") == 0


def test_no_part_of_an_oauth_configuration_shows(db, shared_cluster, mock_broker):
    create_bus(db, mock_broker)
    db.execute("""ALTER SERVER bus OPTIONS ("security.protocol" 'sasl_plaintext',
                      "sasl.mechanisms" 'OAUTHBEARER',
                      "enable.sasl.oauthbearer.unsecure.jwt" 'true');
                  CREATE USER MAPPING FOR PUBLIC SERVER bus
                      OPTIONS ("sasl.oauthbearer.config" 'principal=app key=hushhush')""")
    cql(db, "CREATE STREAM s (n int)")
    create_source(db, mock_broker.new_topic())
    await_status(db, "retrying", "sasl.oauthbearer.config")
    assert "hushhush" not in value(db, "SELECT last_error FROM stream.connectors")
    assert "hushhush" not in shared_cluster.read_log()
