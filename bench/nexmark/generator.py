"""NEXMark's people, auctions and bids, as CSV files that depend only on a seed.

Events come in segments, which are dealt in turn to the partitions.  A stream
has one file for each partition, so every file is in order of time.
"""

import json
import random
import shutil
import string
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

STREAMS = ("person", "auction", "bid")
SEGMENT_EVENTS = 50_000
EVENTS_PER_SECOND = 10_000
SIDE_ROWS = 10_000

# Shortly before midnight, so that the queries by day and by hour see more than one
START = datetime(2015, 7, 15, 23, 59, 50)

# A block of events is one person, then the auctions, then the bids.
BLOCK_AUCTIONS = 3
BLOCK_EVENTS = 50
FIRST_ID = 1000
ID_LEAD = 10
HOT_STRIDE = 100
ACTIVE_PEOPLE = 1000
OPEN_AUCTIONS = 100

STATES = "AZ CA ID OR WA WY".split()
CITIES = "Tucson Fresno Oakland Boise Salem Eugene Tacoma Spokane Casper Laramie".split()
FIRST_NAMES = "Ada Bruno Chen Dara Emil Farah Goran Hana Ivan Julia Kofi".split()
LAST_NAMES = "Adams Berg Costa Diaz Evans Fischer Gupta Haddad Ito".split()
HOT_CHANNELS = "Google Facebook Baidu Apple".split()
NUMBERED_CHANNELS = 10_000


@lru_cache(maxsize=16)
def _second(number: int) -> str:
    return (START + timedelta(seconds=number)).isoformat(" ")


def _timestamp(milliseconds: int) -> str:
    return f"{_second(milliseconds // 1000)}.{milliseconds % 1000:03}"


class Generator:
    """Only random() is drawn on, since Python keeps its sequence from one version to the next."""

    def __init__(self, seed: int, rate: int) -> None:
        self.random = random.Random(seed).random
        self.rate = rate
        self.letters = "".join(string.ascii_lowercase[self.below(26)] for _ in range(1 << 18))
        self.hot_channels = [f"{name},{self.url()}" for name in HOT_CHANNELS]
        self.channels = [self.numbered_channel(number) for number in range(NUMBERED_CHANNELS)]

    def below(self, limit: int) -> int:
        return int(self.random() * limit)

    def pick(self, choices: list[str]) -> str:
        return choices[self.below(len(choices))]

    def text(self, shortest: int, longest: int) -> str:
        start = int(self.random() * (len(self.letters) - longest))
        return self.letters[start:start + shortest + int(self.random() * (longest - shortest + 1))]

    def padding(self, size: int) -> str:
        return self.text(size - size // 5, size + size // 5)

    def price(self) -> int:
        return round(100 * float(10 ** (6 * self.random())))

    def url(self) -> str:
        directories = "/".join(self.text(3, 4) for _ in range(3))
        return f"https://www.example.com/{directories}/item.htm?query=1"

    def numbered_channel(self, number: int) -> str:
        reversed_bits = int(f"{number:032b}"[::-1], 2)
        parameter = f"&channel_id={min(reversed_bits, 2**32 - reversed_bits)}"
        return f"channel-{number},{self.url()}{parameter if self.random() < 0.9 else ''}"

    def someone(self, newest: int, hot_offset: int) -> int:
        if self.random() < 0.75:
            return FIRST_ID + newest - newest % HOT_STRIDE + hot_offset
        active = min(newest + 1, ACTIVE_PEOPLE)
        return FIRST_ID + newest + 1 - active + self.below(active + ID_LEAD)

    def person(self, number: int, time: int) -> str:
        card = " ".join(f"{self.below(10_000):04}" for _ in range(4))
        fields = (f"{self.pick(FIRST_NAMES)} {self.pick(LAST_NAMES)},"
                  f"{self.text(3, 7)}@{self.text(3, 5)}.example,{card},"
                  f"{self.pick(CITIES)},{self.pick(STATES)}")
        return (f"{FIRST_ID + number},{fields},{_timestamp(time)},"
                f"{self.padding(200 - 8 - len(fields))}\n")

    def auction(self, number: int, newest_person: int, time: int) -> str:
        horizon = OPEN_AUCTIONS * BLOCK_EVENTS // BLOCK_AUCTIONS * 1000 // self.rate
        expires = time + 1 + self.below(max(2 * horizon, 1))
        item = f"{self.text(3, 19)},{self.text(3, 99)}"
        initial = self.price()
        return (f"{FIRST_ID + number},{item},{initial},{initial + self.price()},"
                f"{_timestamp(time)},{_timestamp(expires)},{self.someone(newest_person, 0)},"
                f"{10 + self.below(5)},{self.padding(500 - 48 - len(item))}\n")

    def bid(self, newest_auction: int, newest_person: int, time: int) -> str:
        if self.random() < 0.5:
            auction = newest_auction - newest_auction % HOT_STRIDE
        else:
            oldest = max(newest_auction - OPEN_AUCTIONS, 0)
            auction = oldest + self.below(newest_auction + ID_LEAD + 1 - oldest)
        channel = self.pick(self.hot_channels if self.random() < 0.5 else self.channels)
        return (f"{FIRST_ID + auction},{self.someone(newest_person, 1)},{self.price()},"
                f"{channel},{_timestamp(time)},{self.padding(100 - 32)}\n")

    def segment(self, events: range) -> dict[str, bytes]:
        lines: dict[str, list[str]] = {stream: [] for stream in STREAMS}
        for event in events:
            block, place = divmod(event, BLOCK_EVENTS)
            time = event * 1000 // self.rate
            if place > BLOCK_AUCTIONS:
                lines["bid"].append(self.bid((block + 1) * BLOCK_AUCTIONS - 1, block, time))
            elif place > 0:
                number = block * BLOCK_AUCTIONS + place - 1
                lines["auction"].append(self.auction(number, block, time))
            else:
                lines["person"].append(self.person(block, time))
        return {stream: "".join(lines[stream]).encode() for stream in STREAMS}


@dataclass(frozen=True)
class Dataset:
    directory: Path
    events: int
    partitions: int
    end: datetime  # after every event
    segments: list[dict[str, list[int]]]  # for each stream, the offset and the length

    def path(self, stream: str, segment: int) -> Path:
        return self.directory / stream / f"{segment % self.partitions}.csv"

    def read(self, stream: str, segment: int) -> bytes:
        offset, length = self.segments[segment][stream]
        with open(self.path(stream, segment), "rb") as file:
            file.seek(offset)
            return file.read(length)


def _write(dataset: Dataset, generator: Generator, segment_events: int) -> None:
    with ExitStack() as stack:
        files = {}
        for stream in STREAMS:
            (dataset.directory / stream).mkdir(parents=True)
            files[stream] = [stack.enter_context(open(dataset.path(stream, partition), "wb"))
                             for partition in range(dataset.partitions)]
        for number, first in enumerate(range(0, dataset.events, segment_events)):
            events = range(first, min(first + segment_events, dataset.events))
            dataset.segments.append({})
            for stream, data in generator.segment(events).items():
                file = files[stream][number % dataset.partitions]
                dataset.segments[-1][stream] = [file.tell(), len(data)]
                file.write(data)
    (dataset.directory / "side.csv").write_text(
        "".join(f"{key},{key}\n" for key in range(SIDE_ROWS)))


def generate(cache: Path, events: int, partitions: int, seed: int = 1,
             rate: int = EVENTS_PER_SECOND, segment_events: int = SEGMENT_EVENTS) -> Dataset:
    """Write the files into a directory under the cache, unless they are there."""
    recipe = repr((partitions, seed, rate, segment_events)).encode() + Path(__file__).read_bytes()
    directory = cache / f"{events}-{sha256(recipe).hexdigest()[:8]}"
    dataset = Dataset(directory, events, partitions, START + timedelta(seconds=events / rate), [])
    index = directory / "segments.json"
    if index.exists():
        dataset.segments.extend(json.loads(index.read_text()))
    else:
        shutil.rmtree(directory, ignore_errors=True)
        _write(dataset, Generator(seed, rate), segment_events)
        index.write_text(json.dumps(dataset.segments))
    return dataset
