"""Feed generated trades to examples/trades.sql, and show its views as they change."""

import random
import sys
import time
from datetime import datetime, timedelta, timezone

from tools.cluster import BARE_STATEMENTS, ROOT, Cluster, installed

FRAME_SECONDS = 0.25
TRADES_PER_FRAME = 500

QUERIES = [
    "SELECT * FROM vwap ORDER BY sym",
    "SELECT * FROM volume ORDER BY window_start DESC LIMIT 3",
    "SELECT * FROM alerts ORDER BY stream_seq DESC LIMIT 2",
]


def trades(prices: dict[str, float], start: datetime) -> str:
    """One frame's trades, as input for COPY.  Prices take a random walk."""
    lines = []
    for i in range(TRADES_PER_FRAME):
        sym = random.choice(list(prices))
        prices[sym] *= random.gauss(1, 0.0009)
        ts = start + timedelta(seconds=FRAME_SECONDS * i / TRADES_PER_FRAME)
        lines.append(f"{ts}\t{sym}\t{prices[sym]:.2f}\t{random.randint(1, 500)}\n")
    return "".join(lines)


def play(cluster: Cluster, seconds: float) -> None:
    prices = {"ACME": 41.5, "BOLT": 12.3, "CRUX": 187.0, "DUNE": 66.6}
    start = datetime.now(timezone.utc)
    frames = round(seconds / FRAME_SECONDS)
    show = "".join(f"\\echo '=> {query};'\n{query};\n" for query in QUERIES)

    for frame in range(frames):
        now = start + timedelta(seconds=frame * FRAME_SECONDS)
        time.sleep(max((now - datetime.now(timezone.utc)).total_seconds(), 0))
        screen = cluster.psql(f"COPY trades FROM STDIN;\n{trades(prices, now)}\\.\n"
                              f"SELECT stream.sync() \\gset\n{show}", "--pset=footer=off")
        title = f"{(frame + 1) * TRADES_PER_FRAME:,} trades sent\n\n"
        if sys.stdout.isatty():
            print(f"\x1b[H\x1b[2J{title}{screen}", end="", flush=True)
        elif frame % 8 == 7 or frame == frames - 1:
            print(title + screen, end="", flush=True)


def main(seconds: float) -> None:
    print("Building, and starting a throwaway cluster...", flush=True)
    with installed() as installation, Cluster(installation, BARE_STATEMENTS) as cluster:
        cluster.psql((ROOT / "examples/trades.sql").read_text())
        play(cluster, seconds)
    print("The cluster is gone. The views are in examples/trades.sql; try your own in: make psql")


if __name__ == "__main__":
    try:
        main(float(sys.argv[1]) if len(sys.argv) > 1 else 12)
    except KeyboardInterrupt:
        sys.exit(130)
