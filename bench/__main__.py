"""Run the benchmarks named as arguments, or the usual ones.  doc/performance.md has the method."""

import sys

from bench import (conditions, events, held_snapshot, inserts, joins, kafka, keyed_triggers, keys,
                   large, large_flink, ledger, lookups, many, memory, neighbours, overload,
                   parallel, recent, released, restart, scaling, sequences, stragglers, strain,
                   timing, trades, trickle)
from bench.harness import SETTINGS, Server
from tools.cluster import Cluster, installed

BENCHMARKS = {"trades": trades.run, "inserts": inserts.run_rate, "latency": inserts.run_latency,
              "growth": scaling.run_growth, "huge": scaling.run_huge,
              "joins": joins.run_changes, "capture": joins.run_capture, "state": joins.run_state,
              "sequences": sequences.run, "ledger": ledger.run, "overload": overload.run,
              "stragglers": stragglers.run_rates, "year": stragglers.run_year,
              "failing": strain.run_failing, "steady": strain.run_steady,
              "binary": trades.run_binary, "keys": keys.run, "events": events.run,
              "parallel": parallel.run, "timing": timing.run,
              "views": many.run_views, "cores": many.run_cores, "held_snapshot": held_snapshot.run,
              "large": large.run, "many_keys": memory.run_many_keys, "feed": memory.run_feed,
              "wide": memory.run_wide, "restart": restart.run, "trickle": trickle.run,
              "conditions": conditions.run, "recent": recent.run, "lookups": lookups.run,
              "keyed_triggers": keyed_triggers.run, "neighbours": neighbours.run,
              "kafka": kafka.run}
# These need Flink, or the project's git history, and run only when they are named.
PEERS = {"large_flink": large_flink.run, "released": released.run}


def main(names: list[str]) -> None:
    known = {**BENCHMARKS, **PEERS}
    if not set(names) <= set(known):
        raise SystemExit(f"the benchmarks are: {' '.join(known)}")
    with installed() as installation, Cluster(installation, SETTINGS) as cluster:
        server = Server(cluster)
        print(server.value("SELECT version()"), flush=True)
        for name in names or BENCHMARKS:
            known[name](server)
            server.drop_streams()


if __name__ == "__main__":
    main(sys.argv[1:])
