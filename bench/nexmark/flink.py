"""NEXMark in Flink: a local cluster in one JVM, which listens on the loopback address only."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.nexmark.generator import Dataset
from bench.nexmark.queries import COLUMNS, HERE, sections

VERSION = "2.1.0"
QUERIES = sections("flink.sql")
LOOPBACK = "127.0.0.1"

JVM_OPTIONS = ["-XX:+UseParallelGC", "-Xms8g", "-Xmx8g", "-XX:+AlwaysPreTouch",
               "-XX:+UseTransparentHugePages", "-Duser.timezone=UTC"]
SETTINGS = {
    **dict.fromkeys(["rest.address", "rest.bind-address", "jobmanager.rpc.address",
                     "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"],
                    LOOPBACK),
    "pipeline.object-reuse": "true",
    "state.backend.type": "hashmap",
    "execution.checkpointing.interval": "10 s",
    "execution.checkpointing.min-pause": "10 s",
    "restart-strategy.type": "none",
    "taskmanager.memory.managed.size": "512 mb",
    "taskmanager.memory.network.min": "128 mb",
    "taskmanager.memory.network.max": "128 mb",
    "table.exec.sink.upsert-materialize": "none"}
MINI_BATCH = {"table.exec.mini-batch.enabled": "true", "table.exec.mini-batch.size": "50000",
              "table.exec.mini-batch.allow-latency": "2 s"}


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu: float
    rows: int


def install(prefix: Path) -> None:
    if (prefix / "bin/javac").exists():
        return
    if shutil.which("micromamba") is None:
        raise SystemExit("Flink is installed from conda-forge with micromamba, which is not on the "
                         "PATH. Install micromamba, or pass --no-flink.")
    print(f"Installing Flink {VERSION} in {prefix}", flush=True)
    subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel",
                    "conda-forge", f"apache-flink={VERSION}", "openjdk=17"], check=True)


def mini_batch_choices(name: str, tune: bool) -> list[bool]:
    """Mini-batches serve only to merge updates."""
    remark = QUERIES[name][0]
    return [False, True] if tune and "updates" in remark else ["mini-batch" in remark]


def _literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def _tables(dataset: Dataset, watermarks: bool) -> Iterator[str]:
    for stream, columns in COLUMNS.items():
        columns = columns.replace(" text", " string").replace(" timestamp", " timestamp(3)")
        if watermarks:
            columns += ", WATERMARK FOR date_time AS date_time - INTERVAL '4' SECOND"
        yield (f"CREATE TABLE {stream} ({columns}) WITH ('connector' = 'filesystem', "
               f"'format' = 'csv', 'path' = {_literal(dataset.directory / stream)})")
    yield "CREATE VIEW arriving_bid AS SELECT *, PROCTIME() AS arrival FROM bid"
    yield ("CREATE TABLE side (key bigint, `value` string) WITH ('connector' = 'nexmark', "
           f"'path' = {_literal(dataset.directory / 'side.csv')})")


def _count_lines(directory: Path) -> int:
    lines = 0
    for path in directory.rglob("part-*"):
        with open(path, "rb") as file:
            while data := file.read(1 << 20):
                lines += data.count(b"\n")
    return lines


class Flink:
    def __init__(self, driver: "subprocess.Popen[str]", directory: Path) -> None:
        self.driver = driver
        self.directory = directory

    def run(self, dataset: Dataset, name: str, mini_batch: bool = False) -> Run:
        """Time one job, from when it has been submitted."""
        remark, query = QUERIES[name]
        with tempfile.TemporaryDirectory(dir=self.directory) as temporary:
            job = Path(temporary)
            out = job / "output"
            settings = {**SETTINGS, **(MINI_BATCH if mini_batch else {}),
                        "parallelism.default": dataset.partitions, "io.tmp.dirs": self.directory,
                        "execution.checkpointing.dir": (job / "checkpoints").as_uri()}
            sink = ("'connector' = 'nexmark'" if "updates" in remark else
                    f"'connector' = 'filesystem', 'format' = 'csv', 'path' = {_literal(out)}")
            parts = [*(f"SET {key}={value}" for key, value in settings.items()),
                     *_tables(dataset, "watermarks" in remark),
                     f"CREATE TABLE output WITH ({sink}) AS {query}"]
            (job / "job.sql").write_text(";\n".join(parts))

            assert self.driver.stdin is not None and self.driver.stdout is not None
            print(job / "job.sql", file=self.driver.stdin, flush=True)
            if not (answer := self.driver.stdout.readline()):
                raise SystemExit(f"Flink failed on {name}")
            seconds, cpu, counted = answer.split()
            return Run(float(seconds), float(cpu), int(counted) + _count_lines(out))


@contextmanager
def started(prefix: Path) -> Iterator[Flink]:
    home = next(prefix.glob("lib/python3*/site-packages/pyflink"))
    module_options = re.findall(r"--add-(?:exports|opens)=\S+",
                                (home / "conf/config.yaml").read_text())

    # In /tmp, to write to the same disk as the PostgreSQL cluster does.
    with tempfile.TemporaryDirectory(prefix="stream-flink-", dir="/tmp") as temporary:
        classes = Path(temporary) / "classes"
        path = f"{home}/lib/*{os.pathsep}{classes}"
        subprocess.run([prefix / "bin/javac", "-proc:none", "-cp", path, "-d", classes,
                        *HERE.glob("java/*.java")], check=True)
        (services := classes / "META-INF/services").mkdir(parents=True)
        (services / "org.apache.flink.table.factories.Factory").write_text("Connector\n")
        with subprocess.Popen([prefix / "bin/java", *JVM_OPTIONS, *module_options, "-cp", path,
                               f"-Djava.io.tmpdir={temporary}", "Driver"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
            try:
                yield Flink(driver, Path(temporary))
            finally:
                driver.kill()
