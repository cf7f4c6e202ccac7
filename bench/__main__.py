"""Run the benchmarks named as arguments, or all.  doc/performance.md has the method."""

import sys

from bench import (held_snapshot, inserts, joins, ledger, many, overload, scaling, sequences,
                   strain, trades)
from bench.harness import SETTINGS, Server
from tools.cluster import Cluster, installed

BENCHMARKS = {"trades": trades.run, "inserts": inserts.run_rate, "latency": inserts.run_latency,
              "growth": scaling.run_growth, "huge": scaling.run_huge,
              "joins": joins.run_changes, "capture": joins.run_capture, "state": joins.run_state,
              "sequences": sequences.run, "ledger": ledger.run, "overload": overload.run,
              "failing": strain.run_failing, "steady": strain.run_steady,
              "resume": strain.run_resume, "binary": trades.run_binary,
              "views": many.run_views, "cores": many.run_cores, "held_snapshot": held_snapshot.run}


def main(names: list[str]) -> None:
    if not set(names) <= set(BENCHMARKS):
        raise SystemExit(f"the benchmarks are: {' '.join(BENCHMARKS)}")
    with installed() as installation, Cluster(installation, SETTINGS) as cluster:
        server = Server(cluster)
        print(server.value("SELECT version()"), flush=True)
        for name in names or BENCHMARKS:
            BENCHMARKS[name](server)
            server.drop_streams()


if __name__ == "__main__":
    main(sys.argv[1:])
