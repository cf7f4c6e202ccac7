"""NEXMark in Flink."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import flink_jvm
from bench.nexmark.generator import Dataset
from bench.nexmark.queries import COLUMNS, HERE, sections

QUERIES = sections("flink.sql")

SETTINGS = {"state.backend.type": "hashmap", "taskmanager.memory.managed.size": "512 mb"}
MINI_BATCH = {"table.exec.mini-batch.enabled": "true", "table.exec.mini-batch.size": "50000",
              "table.exec.mini-batch.allow-latency": "2 s"}


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu: float
    rows: int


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
    def __init__(self, driver: flink_jvm.Driver) -> None:
        self.driver = driver

    def run(self, dataset: Dataset, name: str, mini_batch: bool = False) -> Run:
        """Time one job, from when it has been submitted."""
        remark, query = QUERIES[name]
        with tempfile.TemporaryDirectory(dir=self.driver.directory) as temporary:
            job = Path(temporary)
            out = job / "output"
            settings = {**SETTINGS, **(MINI_BATCH if mini_batch else {}),
                        "parallelism.default": str(dataset.partitions)}
            sink = ("'connector' = 'nexmark'" if "updates" in remark else
                    f"'connector' = 'filesystem', 'format' = 'csv', 'path' = {_literal(out)}")
            script = self.driver.script(job, settings, [
                *_tables(dataset, "watermarks" in remark),
                f"CREATE TABLE output WITH ({sink}) AS {query}"])
            seconds, cpu, counted = self.driver.ask(str(script))
            return Run(float(seconds), float(cpu), int(counted) + _count_lines(out))


@contextmanager
def started() -> Iterator[Flink]:
    with flink_jvm.started(HERE / "java", "Driver", "Connector", heap="8g") as driver:
        yield Flink(driver)
