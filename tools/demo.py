"""Feed generated trades to an example in a throwaway cluster, and show what becomes of them."""

import argparse
import json
import random
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone

from tools.broker import MockBroker
from tools.cluster import BARE_STATEMENTS, ROOT, Cluster, install_with_progress, installed

FRAME_SECONDS = 0.25
TRADES_PER_FRAME = 500
PATIENCE_SECONDS = 60

Trade = dict[str, object]


def say(text: str, pause: float = 0) -> None:
    """The pause is for reading, so only a terminal gets it."""
    print(text, flush=True)
    if sys.stdout.isatty():
        time.sleep(pause)


def animate(screens: Iterator[str]) -> None:
    """A terminal gets every frame, on its alternate screen. The last frame stays."""
    screen = ""
    if not sys.stdout.isatty():
        say("Sending trades. A terminal would show each frame; here is the last.\n")
        *_, screen = screens
    else:
        print("\x1b[?1049h", end="")
        try:
            for screen in screens:
                say(f"\x1b[H\x1b[2J{screen}")
        finally:
            print("\x1b[?1049l", end="")
    say(screen, pause=2)


def show(cluster: Cluster, *statements: str) -> str:
    """Each statement and its result, once the views have taken all that has committed."""
    return cluster.psql("SELECT stream.sync() \\gset\n\\set ECHO queries\n"
                        + "".join(f"{statement};\n" for statement in statements),
                        "--pset=footer=off")


def run_example(cluster: Cluster, name: str, *options: str) -> None:
    script = (ROOT / "examples" / name).read_text()
    say(f"\n== The statements, from examples/{name}\n\n{script}", pause=5)
    cluster.psql("SET client_min_messages = warning;\n" + script, *options)


def market(start: datetime, frames: int) -> Iterator[list[Trade]]:
    """Each frame's trades, when their time has come. Prices take a random walk."""
    prices = {"ACME": 41.5, "BOLT": 12.3, "CRUX": 187.0, "DUNE": 66.6}
    for frame in range(frames):
        now = start + timedelta(seconds=frame * FRAME_SECONDS)
        time.sleep(max((now - datetime.now(timezone.utc)).total_seconds(), 0))
        trades: list[Trade] = []
        for i in range(TRADES_PER_FRAME):
            sym = random.choice(list(prices))
            prices[sym] *= random.gauss(1, 0.0009)
            trades.append({"ts": str(now + timedelta(seconds=FRAME_SECONDS * i / TRADES_PER_FRAME)),
                           "sym": sym, "price": round(prices[sym], 2),
                           "qty": random.randint(1, 500)})
        yield trades


def copy(cluster: Cluster, trades: list[Trade]) -> None:
    lines = "".join("\t".join(map(str, trade.values())) + "\n" for trade in trades)
    cluster.psql(f"COPY trades FROM STDIN;\n{lines}\\.\n")


def show_late_trade(cluster: Cluster, start: datetime) -> None:
    first = "SELECT * FROM volume ORDER BY window_start LIMIT 1"
    say("== A late trade corrects the window that it belongs to\n\n" + show(cluster, first), 2)
    say(show(cluster, f"INSERT INTO trades VALUES ('{start}', 'ACME', 41.5, 1000000)")
        + show(cluster, first), pause=4)


def show_crash(cluster: Cluster, sent: int) -> None:
    burst = 100_000
    say("== A crash loses nothing, and counts nothing twice\n")
    insert = f"INSERT INTO trades SELECT now(), 'BOLT', 12.3, 1 FROM generate_series(1, {burst});"
    say(insert)
    cluster.psql(insert)
    cluster.stop("immediate")
    say("\nThe server was shot down right after the commit, with no checkpoint. Restarting it.", 2)
    cluster.start()
    say(f"It has recovered. {sent + burst:,} trades were committed in all.\n")
    say(show(cluster, "SELECT sum(trades) AS counted FROM volume"))


def watch_views(cluster: Cluster, start: datetime, frames: int) -> Iterator[str]:
    for number, trades in enumerate(market(start, frames), 1):
        copy(cluster, trades)
        yield (f"== The live views, with {number * TRADES_PER_FRAME:,} trades sent\n\n"
               + show(cluster, "SELECT * FROM vwap ORDER BY sym",
                      "SELECT * FROM volume ORDER BY window_start DESC LIMIT 3",
                      "SELECT * FROM alerts ORDER BY stream_seq DESC LIMIT 2"))


def views(cluster: Cluster, frames: int) -> None:
    run_example(cluster, "trades.sql")
    start = datetime.now(timezone.utc)
    animate(watch_views(cluster, start, frames))
    show_late_trade(cluster, start)
    show_crash(cluster, frames * TRADES_PER_FRAME + 1)
    say("Next: make demo DEMO=kafka, or try your own views in make psql")


def await_connectors(cluster: Cluster, sent: int) -> None:
    """Wait until every trade is in, close the last windows, and wait until their rows are out."""
    def wait_for(condition: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while cluster.psql(f"SELECT bool_or({condition}) FROM stream.connectors", "-At") != "t\n":
            if time.monotonic() > deadline:
                sys.exit(show(cluster, "TABLE stream.connectors"))
            time.sleep(0.05)

    wait_for(f"kind = 'source' AND messages = {sent}")
    cluster.psql("SELECT stream.advance('trades', now() + '2 seconds'); SELECT stream.sync()")
    wait_for("kind = 'sink' AND pending = 0")


def watch_topics(cluster: Cluster, broker: MockBroker, frames: int) -> Iterator[str]:
    for number, trades in enumerate(market(datetime.now(timezone.utc), frames), 1):
        broker.produce("trades", trades)
        sent = number * TRADES_PER_FRAME
        if number == frames:
            await_connectors(cluster, sent)
        bars = broker.consume("bars")
        yield (f"== kcat has put {sent:,} messages in the topic trades, ending with\n\n"
               f"{json.dumps(trades[-1])}\n\n"
               + show(cluster, "SELECT name, kind, status, messages, pending "
                               "FROM stream.connectors ORDER BY kind DESC")
               + f"== kcat finds {len(bars)} messages in the topic bars, ending with\n\n"
               + "".join(f"{bar.value}\n" for bar in bars[-4:]))


def kafka(cluster: Cluster, frames: int) -> None:
    with MockBroker() as broker:
        for topic in "trades", "bars":
            broker.create_topic(topic)
        say(f"librdkafka's mock cluster stands in for Kafka, at {broker.address}.")
        run_example(cluster, "kafka.sql", f"--set=brokers={broker.address}")
        animate(watch_topics(cluster, broker, frames))
    say("Next: doc/kafka.md and doc/sinks.md")


def main() -> None:
    scenes = {"views": views, "kafka": kafka}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", nargs="?", choices=scenes, default="views")
    parser.add_argument("--seconds", type=float, default=10, help="for how long trades come")
    arguments = parser.parse_args()

    with installed(install_with_progress) as installation, \
            Cluster(installation, BARE_STATEMENTS) as cluster:
        scenes[arguments.scene](cluster, max(round(arguments.seconds / FRAME_SECONDS), 1))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
