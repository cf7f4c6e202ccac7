"""The queries, read from the SQL files beside this one."""

import re
from dataclasses import dataclass
from pathlib import Path

from bench.nexmark.generator import STREAMS

HERE = Path(__file__).resolve().parent
COLUMNS = {
    "person": "id bigint, name text, email_address text, credit_card text, city text, state text, "
              "date_time timestamp, extra text",
    "auction": "id bigint, item_name text, description text, initial_bid bigint, reserve bigint, "
               "date_time timestamp, expires timestamp, seller bigint, category bigint, extra text",
    "bid": "auction bigint, bidder bigint, price bigint, channel text, url text, "
           "date_time timestamp, extra text"}

# Answers of which only a summary is the same in every run
SUMMARIES = {"q12": "SELECT bidder, sum(bids)::bigint FROM q12 GROUP BY bidder"}


@dataclass(frozen=True)
class Query:
    name: str
    title: str
    continuous: str  # statements that create a view of that name
    answer: str  # reads the view, and should give the same rows as...
    plain: str  # ...this does over tables

    @property
    def streams(self) -> list[str]:
        return [stream for stream in STREAMS
                if re.search(rf"\b(FROM|JOIN) {stream}\b", self.continuous)]


def sections(file: str) -> dict[str, tuple[str, str]]:
    """The remark and the text under each heading of the form "-- q1: remark"."""
    parts = re.split(r"^-- (q\d+):? *(.*)\n", (HERE / file).read_text(), flags=re.MULTILINE)
    return {name: (remark, text.strip().removesuffix(";"))
            for name, remark, text in zip(parts[1::3], parts[2::3], parts[3::3])}


def _read() -> dict[str, Query]:
    plain = sections("plain.sql")
    return {name: Query(name, title, text, SUMMARIES.get(name, f"TABLE {name}"),
                        plain[name][1] if name in plain else text.split(" AS\n", 1)[1])
            for name, (title, text) in sections("continuous.sql").items()}


QUERIES = _read()
