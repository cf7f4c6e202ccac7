"""A slow, plainly right model of clocks, instants, stragglers and windows.

Time is in whole seconds since the Unix epoch, and a view visits every second.
The model says only which events a window holds at each instant; what a query
answers for them is left to PostgreSQL.  It is the model of a stream that has a
lateness, and of a view that has a grace or is final.
"""

import math
from typing import NamedTuple


class Event(NamedTuple):
    """Events sort by time, then by arrival."""
    time: int
    id: int
    key: object


class Instant(NamedTuple):
    time: int | None  # None in an untimed view, where it is the arrival time
    contents: tuple  # of (event id, window_start, window_end)
    moved: bool  # it is the first, rows entered or left, or a window with rows in it slid


class Stream:
    """The committed events, and the clock."""

    def __init__(self, lateness):
        self.lateness = lateness
        self.events = []
        self.clock = None

    def commit(self, events, advance=None):
        self.events += events
        bounds = [self.clock, advance, *(event.time - self.lateness for event in events)]
        self.clock = max((bound for bound in bounds if bound is not None), default=None)

    def window(self, window):
        """The ids that a one-time query sees through a window."""
        window.add(sorted(event for event in self.events if event.time <= self.clock), self.clock)
        return sorted(event.id for event in window.held(self.clock))


class Window:
    """[UNBOUNDED], and what the other windows have in common."""

    timed = True
    final = False

    def __init__(self, clause="[UNBOUNDED]"):
        self.clause = clause
        self.options = {"grace": "60 s"} if self.timed else {}
        self.events = []

    def is_late(self, straggler, clock):
        return False

    def add(self, events, now):
        """Take one instant's events, which are sorted and not late."""
        self.events = sorted(self.events + events)

    def add_stragglers(self, events, now, following):
        """following is the time of the same transaction's next stragglers."""
        self.add(events, now)

    def held(self, now):
        return self.events

    def slides(self, now):
        return False

    def taken(self, now):
        """All that has entered and not left, whether or not it shows in the result yet."""
        return tuple((event.id, None, None) for event in self.held(now))

    def contents(self, now):
        return self.taken(now)


class NoWindow(Window):
    timed = False

    def __init__(self):
        super().__init__("")


class Now(Window):
    def __init__(self):
        super().__init__("[NOW]")

    def add(self, events, now):
        self.events = events


class Range(Window):
    def __init__(self, size):
        super().__init__(f"[RANGE {size} SECONDS]")
        self.size = size

    def is_late(self, straggler, clock):
        return straggler.time <= clock - self.size

    def held(self, now):
        return [event for event in self.events if now - self.size < event.time <= now]


class RangeSlide(Window):
    def __init__(self, size, slide):
        super().__init__(f"[RANGE {size} SECONDS SLIDE {slide} SECONDS]")
        self.size = size
        self.slide = slide

    def is_late(self, straggler, clock):
        return straggler.time < clock - clock % self.slide - self.size

    def held(self, now):
        boundary = now - now % self.slide
        return [event for event in self.events if boundary - self.size <= event.time < boundary]

    def slides(self, now):
        return now % self.slide == 0 and bool(self.held(now))


class Rows(Window):
    def __init__(self, size):
        super().__init__(f"[ROWS {size}]")
        self.size = size

    def is_late(self, straggler, clock):
        held = self.held(clock)
        return len(held) == self.size and straggler < held[0]

    def held(self, now):
        return self.events[-self.size:]


class RowsSlide(Rows):
    """Events after the newest row wait to make up a slide; the others enter at once.

    A slide does not pass stragglers that the same transaction has yet to bring.
    """

    def __init__(self, size, slide):
        super().__init__(size)
        self.clause = f"[ROWS {size} SLIDE {slide}]"
        self.slide = slide
        self.waiting = []

    def add(self, events, now):
        self.add_stragglers(events, now, math.inf)

    def add_stragglers(self, events, now, following):
        entering = [event for event in events if self.events and event < self.events[-1]]
        self.waiting = sorted(self.waiting + events[len(entering):])
        while sum(event.time < following for event in self.waiting) >= self.slide:
            entering += self.waiting[:self.slide]
            del self.waiting[:self.slide]
        super().add(entering, now)


class PartitionRows(Window):
    def __init__(self, column, size):
        super().__init__(f"[PARTITION BY {column} ROWS {size}]")
        self.size = size
        self.partitions = {}

    def is_late(self, straggler, clock):
        return (straggler.key in self.partitions
                and self.partitions[straggler.key].is_late(straggler, clock))

    def add(self, events, now):
        for event in events:
            self.partitions.setdefault(event.key, Rows(self.size)).add([event], now)

    def held(self, now):
        return sorted(event for rows in self.partitions.values() for event in rows.held(now))


class Hop(Window):
    """[HOP], or [TUMBLE] when no hop is given.  Closed windows stay in the contents."""

    def __init__(self, size, hop=None, grace=60, final=False):
        super().__init__(f"[HOP {size} SECONDS EVERY {hop} SECONDS]" if hop
                         else f"[TUMBLE {size} SECONDS]")
        self.size = size
        self.hop = hop or size
        self.final = final
        self.grace = 0 if final else grace
        self.rows = []
        self.options = {"emit": "final"} if final else {"grace": f"{grace} s"}

    def starts(self, event):
        return [start for start in range(event.time - self.size + 1, event.time + 1)
                if start % self.hop == 0]

    def open_starts(self, event, clock):
        return [start for start in self.starts(event) if clock < start + self.size + self.grace]

    def is_late(self, straggler, clock):
        return bool(self.starts(straggler)) and not self.open_starts(straggler, clock)

    def add(self, events, now):
        self.rows += [(event.id, start, start + self.size)
                      for event in events for start in self.open_starts(event, now)]

    def taken(self, now):
        return tuple(self.rows)

    def contents(self, now):
        return tuple(row for row in self.rows if not self.final or row[2] <= now)


class View:
    """The instants through which one window over one stream steps."""

    def __init__(self, window, stream, start="earliest"):
        self.window = window
        self.clock = None
        self.waiting = []
        self.late = []
        self.instants = []
        self.taken = ()
        if start == "now":
            self.clock = stream.clock
        else:
            self.follow(stream.events, stream.clock)

    @property
    def contents(self):
        return self.instants[-1].contents if self.instants else ()

    def follow(self, events, clock):
        """Follow one transaction, after which the stream has the given clock."""
        if not self.window.timed:
            if events:
                self.step(None, sorted(events))
            return
        stragglers = sorted(e for e in events if self.clock is not None and e.time <= self.clock)
        self.waiting = sorted(self.waiting + list(set(events) - set(stragglers)))
        times = sorted({event.time for event in stragglers})
        for time, following in zip(times, [*times[1:], math.inf]):
            peers = [event for event in stragglers if event.time == time]
            late = {event for event in peers if self.window.is_late(event, self.clock)}
            self.late += late
            self.step(self.clock, [e for e in peers if e not in late], following)
        if clock is None:
            return
        first = self.clock + 1 if self.clock is not None else min(
            [clock] + [event.time for event in self.waiting])
        for now in range(first, clock + 1):
            self.step(now, [event for event in self.waiting if event.time == now])
        self.waiting = [event for event in self.waiting if event.time > clock]
        self.clock = clock

    def step(self, now, events, following=None):
        straggling = following is not None
        if straggling:
            self.window.add_stragglers(events, now, following)
        else:
            self.window.add(events, now)
        taken, contents = self.window.taken(now), self.window.contents(now)
        moved = taken != self.taken or (not straggling and self.window.slides(now))
        if events or straggling or moved or contents != self.contents:
            self.instants.append(Instant(now, contents, moved or not self.instants))
        self.taken = taken
        if events and isinstance(self.window, Now):
            self.step(now, [])
