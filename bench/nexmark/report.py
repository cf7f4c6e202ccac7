"""The results, as a table and as a chart."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

PROJECTED_CORES = (8, 32)


@dataclass(frozen=True)
class Result:
    name: str
    title: str
    rows: int
    seconds: float
    producer_cpu: float
    worker_cpu: float
    helper_cpu: float
    flink_seconds: float | None
    flink_cpu: float | None

    @property
    def ratio(self) -> float | None:
        return None if self.flink_seconds is None else self.flink_seconds / self.seconds

    @property
    def serial_share(self) -> float:
        """Producers and helpers can be many, but a query has one worker."""
        return self.worker_cpu / (self.producer_cpu + self.worker_cpu + self.helper_cpu)


HEADER = """\
| query                                |      rows | stream, s | producers' CPU | worker's CPU \
| helpers' CPU | Flink, s | Flink's CPU | ratio |
|---|--:|--:|--:|--:|--:|--:|--:|--:|"""


def _figure(value: float | None, width: int) -> str:
    return " " * width if value is None else f"{value:{width}.2f}"


def line(result: Result) -> str:
    figures = [(result.seconds, 9), (result.producer_cpu, 14), (result.worker_cpu, 12),
               (result.helper_cpu, 12), (result.flink_seconds, 8), (result.flink_cpu, 11),
               (result.ratio, 5)]
    return (f"| {result.name:<3} {result.title:<32} | {result.rows:9,} | "
            + " | ".join(_figure(*figure) for figure in figures) + " |")


def speedup(serial_share: float, cores: int) -> float:
    """Over one core, by Amdahl's law"""
    return 1 / (serial_share + (1 - serial_share) / cores)


def projection(results: Sequence[Result]) -> str:
    lines = ["A projection, not a measurement: the speed-up over one core that the serial share "
             "allows.", "",
             f"| {'query':<36} | serial share | "
             + " | ".join(f"{cores:2} cores" for cores in PROJECTED_CORES) + " |",
             "|---|--:|" + "--:|" * len(PROJECTED_CORES)]
    for result in results:
        lines.append(f"| {result.name:<3} {result.title:<32} | {result.serial_share:12.0%} | "
                     + " | ".join(f"{speedup(result.serial_share, cores):7.1f}x"
                                  for cores in PROJECTED_CORES) + " |")
    return "\n".join(lines)


def _ratios(results: Sequence[Result]) -> dict[str, float]:
    return {f"{result.name} {result.title}": result.ratio for result in results
            if result.ratio is not None}


def summary(results: Sequence[Result]) -> str:
    ratios = _ratios(results)
    behind = [name.split()[0] for name, ratio in ratios.items() if ratio < 1]
    return (f"Geometric mean of {len(ratios)} ratios: "
            f"{statistics.geometric_mean(ratios.values()):.2f}. "
            f"Behind Flink: {', '.join(behind) or 'none'}.")


def chart(results: Sequence[Result], caption: str) -> str:
    """A bar for each ratio, from 1, on a logarithmic scale."""
    ratios = _ratios(results)
    ratios["geometric mean"] = statistics.geometric_mean(ratios.values())
    lowest = min(math.floor(math.log2(min(ratios.values()))), 0)
    highest = max(math.ceil(math.log2(max(ratios.values()))), 1)
    width, left, right, top, pitch = 720, 230, 60, 40, 20
    bottom = top + pitch * len(ratios)

    def x(ratio: float) -> int:
        return round(left + (width - left - right) * (math.log2(ratio) - lowest)
                     / (highest - lowest))

    def text(at: int, y: int, anchor: str, content: str) -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(content)}</text>'

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 30}" '
             'font-family="sans-serif" font-size="12" fill="#222">',
             f"<title>{escape(caption)}</title>", '<rect width="100%" height="100%" fill="#fff"/>',
             text(width // 2, 22, "middle", caption)]
    for power in range(lowest, highest + 1):
        at = x(2.0 ** power)
        parts += [f'<path d="M{at} {top}V{bottom}" stroke="{"#ddd" if power else "#222"}"/>',
                  text(at, bottom + 18, "middle", f"{2.0 ** power:g}x")]
    for number, (name, ratio) in enumerate(ratios.items()):
        y = top + pitch * number
        start, end = sorted((x(1), x(ratio)))
        colour = "#222" if number == len(ratios) - 1 else "#336791" if ratio >= 1 else "#c8553d"
        parts += [text(left - 10, y + 14, "end", name),
                  f'<rect x="{start}" y="{y + 3}" width="{end - start}" height="14" '
                  f'fill="{colour}"/>', text(end + 5, y + 14, "start", f"{ratio:.2f}")]
    return "\n".join([*parts, "</svg>\n"])
