"""Open psql on a throwaway cluster that has the extension."""

import signal
import subprocess
import sys

from tools.cluster import BARE_STATEMENTS, Cluster, install_with_progress, installed


def main() -> int:
    with installed(install_with_progress) as installation, \
            Cluster(installation, BARE_STATEMENTS) as cluster:
        cluster.psql("CREATE EXTENSION stream")
        print("This cluster is deleted when psql exits. The README has an example to paste.",
              flush=True)
        # Ctrl-C is for psql, to cancel a query.
        signal.signal(signal.SIGINT, lambda number, frame: None)
        return subprocess.run([cluster.bindir / "psql"], env=cluster.environment()).returncode


if __name__ == "__main__":
    sys.exit(main())
