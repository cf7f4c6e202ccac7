"""Flink as a peer: a local cluster in one JVM, which listens on the loopback address only."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.cluster import ROOT

VERSION = "2.1.0"
PREFIX = ROOT / "build/flink"
LOOPBACK = "127.0.0.1"

JVM_OPTIONS = ["-XX:+UseParallelGC", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages",
               "-Duser.timezone=UTC"]
SETTINGS = {
    **dict.fromkeys(["rest.address", "rest.bind-address", "jobmanager.rpc.address",
                     "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"],
                    LOOPBACK),
    "pipeline.object-reuse": "true",
    "execution.checkpointing.interval": "10 s",
    "execution.checkpointing.min-pause": "10 s",
    "restart-strategy.type": "none",
    "taskmanager.memory.network.min": "128 mb",
    "taskmanager.memory.network.max": "128 mb",
    "table.exec.sink.upsert-materialize": "none"}


def install() -> None:
    if (PREFIX / "bin/javac").exists():
        return
    if shutil.which("micromamba") is None:
        raise SystemExit("Flink is installed from conda-forge with micromamba, which is not on the "
                         "PATH. Install micromamba, or run without Flink.")
    print(f"Installing Flink {VERSION} in {PREFIX}", flush=True)
    subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", PREFIX, "--channel",
                    "conda-forge", f"apache-flink={VERSION}", "openjdk=17"], check=True)


@dataclass(frozen=True)
class Driver:
    """A Java program that runs jobs, and answers each line of its input with a line."""
    process: "subprocess.Popen[str]"
    directory: Path

    def script(self, job: Path, settings: Mapping[str, object], statements: Sequence[str]) -> Path:
        """Write a job's settings and statements to a file in its directory."""
        settings = {**SETTINGS, **settings, "io.tmp.dirs": self.directory,
                    "execution.checkpointing.dir": (job / "checkpoints").as_uri()}
        (path := job / "job.sql").write_text(";\n".join(
            [*(f"SET {key}={value}" for key, value in settings.items()), *statements]))
        return path

    def ask(self, line: str) -> list[str]:
        assert self.process.stdin is not None and self.process.stdout is not None
        print(line, file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise SystemExit(f"Flink failed on {line}")
        return answer.split()


@contextmanager
def started(sources: Path, main: str, connector: str, heap: str) -> Iterator[Driver]:
    """Compile a folder of Java, which has the two classes named, and run it."""
    home = next(PREFIX.glob("lib/python3*/site-packages/pyflink"))
    module_options = re.findall(r"--add-(?:exports|opens)=\S+",
                                (home / "conf/config.yaml").read_text())

    # In /tmp, to write to the same disk as the PostgreSQL cluster does.
    with tempfile.TemporaryDirectory(prefix="stream-flink-", dir="/tmp") as temporary:
        classes = Path(temporary) / "classes"
        path = f"{home}/lib/*{os.pathsep}{classes}"
        subprocess.run([PREFIX / "bin/javac", "-proc:none", "-cp", path, "-d", classes,
                        *sources.glob("*.java")], check=True)
        (services := classes / "META-INF/services").mkdir(parents=True)
        (services / "org.apache.flink.table.factories.Factory").write_text(f"{connector}\n")
        with subprocess.Popen([PREFIX / "bin/java", *JVM_OPTIONS, f"-Xms{heap}", f"-Xmx{heap}",
                               *module_options, "-cp", path, f"-Djava.io.tmpdir={temporary}", main],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield Driver(process, Path(temporary))
            finally:
                process.kill()
