"""Each sketch keeps its stated bound, on any distribution and however it was put together.

Run with -s to see the errors that doc/summaries.md reports.
"""

import bisect
import itertools
import math
import random
from collections import Counter

import pytest

from support import create_database, rows, value

pytestmark = pytest.mark.slow

ROWS = 100_000
PARTS = 100

# "x" is the value, "n" numbers the rows, and "mixed" numbers them in another order.
DATA = {
    "uniform": lambda r: [r.randrange(50_000) for _ in range(ROWS)],
    "skewed": lambda r: r.choices(range(50_000), [i ** -1.1 for i in range(1, 50_001)], k=ROWS),
}


class Data:
    def __init__(self, db, name):
        self.db = db
        self.name = name
        db.prepare_threshold = None  # the type of a column changes between statements
        generator = random.Random(name)
        self.values = DATA[name](generator)
        self.counts = Counter(self.values)
        self.mixed = generator.sample(range(ROWS), ROWS)
        db.execute("CREATE TABLE data (n int, mixed int, x int)")
        with db.cursor().copy("COPY data FROM STDIN") as copy:
            copy.write("".join(f"{n}\t{self.mixed[n]}\t{x}\n" for n, x in enumerate(self.values)))
        db.execute("ANALYZE data")
        db.execute("SET jit = off; SET max_parallel_workers_per_gather = 0")

    def plan(self, how, query):
        """Run a statement, in parallel workers if that is how it is to be built."""
        with self.db.transaction():
            if how == "parallel":
                self.db.execute("SET LOCAL max_parallel_workers_per_gather = 2;"
                                "SET LOCAL parallel_setup_cost = 0;"
                                "SET LOCAL parallel_tuple_cost = 0;"
                                "SET LOCAL parallel_leader_participation = off;"
                                "SET LOCAL min_parallel_table_scan_size = 0")
                assert "Partial Aggregate" in str(rows(self.db, "EXPLAIN " + query))
            return rows(self.db, query)

    def build(self, how, aggregate, order="n"):
        """Leave a sketch of all the rows in column "s" of table "sketch"."""
        source = f"(SELECT * FROM data ORDER BY {order}) d" if order != "n" else "data"
        query = f"SELECT stream.{aggregate} FROM {source}"
        if how == "merged":
            query = (f"SELECT stream.merge(s) FROM (SELECT stream.{aggregate} s FROM {source}"
                     f" GROUP BY n % {PARTS} ORDER BY n % {PARTS}) parts")
        text = self.plan(how, query)[0][0]
        self.db.execute("DROP TABLE IF EXISTS sketch")
        self.db.execute(f"CREATE TABLE sketch (s stream.{text.partition(':')[0]})")
        self.db.execute("INSERT INTO sketch VALUES (%s)", [text])

    def ask(self, expression, *parameters):
        return value(self.db, f"SELECT {expression} FROM sketch", parameters)

    def ask_each(self, expression, arguments):
        return self.ask(f"ARRAY(SELECT {expression} FROM unnest(%s::int[]) a)", list(arguments))

    def size(self):
        return self.ask("length(s::bytea)")

    def report(self, *figures):
        print(f"\n{self.name}:", *figures, f"in {self.size()} bytes")


@pytest.fixture(scope="module", params=DATA)
def data(request, shared_cluster):
    with create_database(shared_cluster, f"sketch_{request.param}") as db:
        yield Data(db, request.param)


every_way = pytest.mark.parametrize("how", ["serial", "merged", "parallel"])


@every_way
def test_distinct_count(data, how):
    data.build(how, "hll_agg(x)")
    error = data.ask("stream.hll_count(s)") / len(data.counts) - 1
    data.report(f"hll {error:.2%}")
    assert abs(error) < 3 * 0.0081
    assert data.size() <= 16_000
    assert data.ask("s::text = (SELECT stream.hll_agg(x ORDER BY mixed)::text FROM data)")


@pytest.mark.parametrize("count, trials, kind", [
    (2_000, 100, "bigint"), (10_000, 60, "text"), (45_000, 40, "bigint")])
def test_distinct_count_has_a_standard_error_under_one_percent(db, count, trials, kind):
    errors = [estimate / count - 1 for estimate, in rows(db, f"""
        SELECT (SELECT stream.approx_count_distinct((trial::bigint * {count} + i)::{kind})
                FROM (SELECT generate_series(1, {count})) g (i))
        FROM generate_series(1, {trials}) trial""")]
    standard_error = math.sqrt(sum(e * e for e in errors) / trials)
    print(f"\nhll of {count}: standard error {standard_error:.2%}")
    assert 0 < standard_error < 0.01
    assert abs(sum(errors) / trials) < 0.003


def test_distinct_count_is_exact_and_small_while_sparse(db):
    query = ("SELECT stream.hll_count(s), length(s::bytea)"
             " FROM (SELECT stream.hll_agg(i) FROM generate_series(1, %s) i) x (s)")
    assert rows(db, query, [10]) == [(10, 89)]
    assert rows(db, query, [1536])[0][0] == 1536
    count, size = rows(db, query, [1_000_000])[0]
    assert count == pytest.approx(1_000_000, rel=3 * 0.0081) and size == 12_297


@pytest.mark.parametrize("how, order", [
    ("serial", "n"), ("serial", "x"), ("serial", "x DESC"), ("merged", "n"), ("parallel", "n")])
def test_quantiles(data, how, order):
    data.build(how, "quantiles_agg(x)", order)
    ordered = sorted(data.values)
    fractions = [i / 500 for i in range(501)]
    answers = data.ask("stream.quantiles_percentile(s, %s::float8[])", fractions)
    error = max(max(bisect.bisect_left(ordered, answer) / ROWS - fraction,
                    fraction - bisect.bisect_right(ordered, answer) / ROWS)
                for fraction, answer in zip(fractions, answers))
    data.report(f"quantiles {error:.2%}")
    assert error < 0.005
    assert (answers[0], answers[-1]) == (ordered[0], ordered[-1])
    assert data.size() < 20_000

    bounds = sorted(set(ordered[::ROWS // 20]))
    for bound, rank in zip(bounds, data.ask_each("stream.quantiles_rank(s, a)", bounds)):
        assert rank == pytest.approx(bisect.bisect_right(ordered, bound) / ROWS, abs=0.005)
    buckets = Counter(bisect.bisect_right(bounds, x) for x in ordered)
    histogram = data.ask("stream.quantiles_histogram(s, %s::float8[])", bounds)
    assert sum(histogram) == ROWS
    assert histogram == pytest.approx([buckets[i] for i in range(len(bounds) + 1)], abs=0.01 * ROWS)


@every_way
def test_frequent_values(data, how):
    data.build(how, "topk_agg(x, 0.002)")
    items = data.ask("stream.topk_items(s, 10000)")
    data.report(f"topk {max(i['count'] - data.counts[i['value']] for i in items) / ROWS:.3%}")
    assert len(items) == len({item["value"] for item in items}) == 500
    assert [item["count"] for item in items] == sorted((i["count"] for i in items), reverse=True)
    for item in items:
        assert item["count"] - item["error"] <= data.counts[item["value"]] <= item["count"]
        assert item["error"] <= 0.002 * ROWS
    absent = data.counts.keys() - {item["value"] for item in items}
    assert max(data.counts[x] for x in absent) <= 0.002 * ROWS


@every_way
def test_count_min(data, how):
    data.build(how, "countmin_agg(x, 0.001, 0.01)")
    probes = range(0, 60_000, 7)
    excess = [estimate - data.counts[x] for x, estimate
              in zip(probes, data.ask_each("stream.countmin_count(s, a)", probes))]
    data.report(f"countmin {max(excess) / ROWS:.3%}")
    assert min(excess) >= 0
    assert sum(e > 0.001 * ROWS for e in excess) <= 0.01 * len(probes)


@every_way
def test_bloom(data, how):
    data.build(how, f"bloom_agg(x, {len(data.counts)}, 0.01)")
    assert data.ask("(SELECT bool_and(stream.bloom_contains(s, x)) FROM data)")
    rate = data.ask("(SELECT avg(stream.bloom_contains(s, -1 - n)::int)::float8 FROM data)")
    data.report(f"bloom {rate:.2%}")
    assert rate == pytest.approx(0.01, rel=0.15)
    assert data.ask("stream.bloom_error_rate(s)") == pytest.approx(rate, rel=0.1)


@every_way
def test_second_moment(data, how):
    data.build(how, "ams_agg(x, 0.1, 0.01)")
    moment = sum(count ** 2 for count in data.counts.values())
    error = data.ask("stream.ams_second_moment(s)") / moment - 1
    data.report(f"ams {error:.2%}")
    assert abs(error) < 0.1

    other = Counter(x + 1 for x in data.values)
    joined = sum(count * data.counts[x] for x, count in other.items())
    assert data.ask("stream.ams_join_size(s, (SELECT stream.ams_agg(x + 1) FROM data))") \
        == pytest.approx(joined, abs=0.1 * moment)


@every_way
def test_reservoir(data, how):
    data.build(how, "reservoir_agg(ARRAY[n, x], 4000)")
    sample = data.ask("stream.reservoir_items(s)")
    assert len({n for n, _ in sample}) == 4000 and data.ask("stream.reservoir_total(s)") == ROWS
    assert all(data.values[n] == x for n, x in sample)

    # Parallel workers share out the rows differently each time, hence six deviations.
    for tenths in (Counter(n * 10 // ROWS for n, _ in sample), Counter(n % 10 for n, _ in sample)):
        assert [tenths[i] for i in range(10)] == pytest.approx([400] * 10, abs=6 * 19)


@pytest.mark.parametrize("part", ["0", "(i > 2)::int", "i", "i / 7"])
def test_every_row_is_as_likely_to_be_sampled(db, part):
    trials = 2000
    chosen = Counter(i for sample, in rows(db, f"""
        SELECT (SELECT stream.reservoir_items(stream.merge(s))
                FROM (SELECT stream.reservoir_agg(i, 4, seed) s FROM generate_series(1, 20) i
                      GROUP BY {part} + 0) parts)
        FROM generate_series(1, {trials}) seed""") for i in sample)
    expected = trials * 4 / 20
    chi_square = sum((chosen[i] - expected) ** 2 / expected for i in range(1, 21))
    assert chi_square < 43.8  # the 99.9th percentile for 19 degrees of freedom


def test_merging_equal_parts_does_not_favour_either_value(db):
    sample = value(db, """
        SELECT stream.reservoir_items(stream.merge(s))
        FROM (SELECT stream.reservoir_agg(i % 2, 400) s FROM generate_series(1, 4000) i
              GROUP BY i ORDER BY i) parts""")
    assert sum(sample) == pytest.approx(200, abs=40)


@pytest.mark.parametrize("how, order", [
    ("serial", "n"), ("serial", "n DESC"), ("serial", "mixed"), ("merged", "n"), ("parallel", "n")])
@pytest.mark.parametrize("weight", ["1", "x"])
def test_exponential_histogram(data, how, order, weight):
    data.build(how, f"exphist_agg(to_timestamp(n), '80000 s', 0.02, {weight})", order)
    sums = [0, *itertools.accumulate(reversed(data.values) if weight == "x" else [1] * ROWS)]
    spans = [*range(1, 300), *range(300, 80_000, 97), 80_000]
    answers = data.ask_each("stream.exphist_recent(s, a * interval '1 s')", spans)
    error = max(abs(answer - sums[span]) / max(sums[span], 1)
                for span, answer in zip(spans, answers))
    data.report(f"exphist {how} by {order} {error:.2%}")
    assert error <= 0.02
    assert data.size() < 20_000


def test_exponential_histogram_grows_with_the_logarithm_and_forgets(db):
    def size(count, horizon):
        return value(db, f"SELECT length(stream.exphist_agg(to_timestamp(i), '{horizon} s', 0.05)"
                         f"::bytea) FROM generate_series(1, {count}) i")

    assert size(300_000, 300_000) < 3 * size(3_000, 300_000)
    assert size(300_000, 3_000) < 1.3 * size(3_000, 3_000)


@every_way
def test_wavelet(data, how):
    data.build(how, "wavelet_agg(x / 50, 1000, 64)")
    counts = Counter(x // 50 for x in data.values)
    exact = [0, *itertools.accumulate(counts[i] for i in range(1000))]
    prefixes = data.ask_each("stream.wavelet_sum(s, 0, a - 1)", range(1001))
    errors = [estimate - total for estimate, total in zip(prefixes, exact)]
    worst = max(errors) - min(errors)
    stated = data.ask("stream.wavelet_error(s)")
    data.report(f"wavelet {how} {worst / ROWS:.2%}, stated {stated / ROWS:.2%}")
    assert worst <= stated if how == "merged" else worst == stated
    assert 0 < worst < 0.02 * ROWS
    assert data.ask("stream.wavelet_sum(s, 100, 299)") == prefixes[300] - prefixes[100]
    assert data.size() < 700


def test_one_step_aggregates_in_parallel(data):
    distinct, median, tails, top, sample, first, last = data.plan("parallel", """
        SELECT stream.approx_count_distinct(x), stream.approx_percentile(n, 0.5),
               stream.approx_percentile(n, ARRAY[0.01, 0.99]), stream.approx_top_k(x % 7, 3),
               stream.sample(n::text, 50), stream.first(n::text, mixed), stream.last(n, mixed::text)
        FROM data""")[0]
    assert distinct == pytest.approx(len(data.counts), rel=3 * 0.0081)
    assert [median, *tails] == pytest.approx([50_000, 1_000, 99_000], abs=0.005 * ROWS)
    assert [(item["value"], item["count"]) for item in top] \
        == Counter(x % 7 for x in data.values).most_common(3)
    assert len({int(n) for n in sample}) == 50
    assert (first, last) == (str(data.mixed.index(0)), data.mixed.index(ROWS - 1))
