"""Run the pg_regress and isolation tests on a throwaway cluster.

Arguments are passed to make, as in REGRESS="setup windows" ISOLATION=.
"""

import os
import re
import subprocess
import sys

from tools.cluster import ROOT, Cluster, installed

# A headline, and the lines of its stack
SANITIZER_REPORT = re.compile(r"^.*(?:runtime error|ERROR: AddressSanitizer): .*\n"
                              r"(?:(?:READ|WRITE| +#\d).*\n){0,8}", re.MULTILINE)


def main() -> int:
    os.environ.setdefault("ASSERTIONS", "1")
    settings = {"max_prepared_transactions": 4,
                "stream.turn_timeout": os.environ.get("STREAM_TEST_TURN_TIMEOUT", "0")}
    with installed() as installation, Cluster(installation, settings) as cluster:
        cluster.check_forced_setting()
        status = subprocess.run(["make", "-s", "installcheck", "with_llvm=no", *sys.argv[1:]],
                                cwd=ROOT, env=cluster.environment()).returncode
        if status != 0:
            for diffs in (ROOT / "regression.diffs", ROOT / "output_iso/regression.diffs"):
                if diffs.exists():
                    print(diffs.read_text())
            print("The end of the server's log:", cluster.read_log()[-3000:], sep="\n")
        reports = SANITIZER_REPORT.findall(cluster.read_log())
        print(*dict.fromkeys(reports), sep="\n", end="")
        return status or int(bool(reports))


if __name__ == "__main__":
    sys.exit(main())
