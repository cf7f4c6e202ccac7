"""Sketches travel between databases as text and binary, and damaged ones are refused."""

import random

import psycopg
import pytest

from support import connect, create_database, value

# For each type: an aggregate small enough to damage in every byte, and all that can be asked of it
SKETCHES = {
    "hll": ("hll_agg(x, 10)", "hll_count(s)"),
    "hll dense": ("hll_agg(x, 5)", "hll_count(s)"),
    "quantiles": ("quantiles_agg(i, 8)",
                  "quantiles_percentile(s, 0.3), stream.quantiles_histogram(s, '{5, 50}')"),
    "topk": ("topk_agg(x, 0.2)", "topk_items(s, 9)"),
    "countmin": ("countmin_agg(x, 0.5, 0.2)", "countmin_count(s, 'é1')"),
    "ams": ("ams_agg(x, 0.5, 0.5)", "ams_second_moment(s)"),
    "bloom": ("bloom_agg(x, 20)", "bloom_contains(s, 'é1'), stream.bloom_error_rate(s)"),
    "reservoir": ("reservoir_agg(x, 5)", "reservoir_items(s)"),
    "exphist": ("exphist_agg(to_timestamp(i), '1 min', 0.3)", "exphist_recent(s, '30 s')"),
    "wavelet": ("wavelet_agg(i / 3, 50, 6)", "wavelet_sum(s, 3, 40), stream.wavelet_error(s)"),
}
SOURCE = "(SELECT i, 'é' || i * i % 23 AS x FROM generate_series(1, 100) i) data"


def crc32c_step(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [crc32c_step(byte) for byte in range(256)]


def sealed(packed):
    """The binary form of a packed sketch: it and its checksum."""
    crc = 0xFFFFFFFF
    for byte in packed:
        crc = crc >> 8 ^ CRC_TABLE[(crc ^ byte) & 0xFF]
    return bytes(packed) + (crc ^ 0xFFFFFFFF).to_bytes(4, "little")


def build(db, name, form="text"):
    return value(db, f"SELECT stream.{SKETCHES[name][0]}::{form} FROM {SOURCE}")


def type_of(name):
    return "stream." + name.split()[0]


@pytest.fixture(scope="module")
def db(shared_cluster):
    with create_database(shared_cluster, "sketch_formats") as connection:
        connection.execute("""
            CREATE FUNCTION attempt(query text, argument bytea) RETURNS text LANGUAGE plpgsql AS $$
            BEGIN
              EXECUTE query USING argument;
              RETURN 'accepted';
            EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE;
            END $$""")
        yield connection


@pytest.fixture(scope="module")
def latin1(shared_cluster):
    with connect(shared_cluster) as admin:
        admin.execute("CREATE DATABASE sketch_latin1 TEMPLATE template0 ENCODING LATIN1")
    with connect(shared_cluster, "sketch_latin1") as connection:
        connection.execute("CREATE EXTENSION stream")
        yield connection


def outcomes(db, query, arguments):
    return value(db, "SELECT array_agg(attempt(%s, a) ORDER BY n)"
                     " FROM unnest(%s::bytea[]) WITH ORDINALITY u (a, n)", [query, arguments])


@pytest.mark.parametrize("name", SKETCHES)
@pytest.mark.parametrize("form", ["text", "binary"])
def test_a_sketch_is_the_same_in_another_database(db, latin1, name, form):
    ask = f"SELECT ROW(stream.{SKETCHES[name][1]})::text, s::text FROM copied"
    for connection in (db, latin1):
        connection.prepare_threshold = None  # the column's type changes between tests
        connection.execute("DROP TABLE IF EXISTS copied")
        connection.execute(f"CREATE TABLE copied (s {type_of(name)})")
    db.execute("INSERT INTO copied VALUES (%s)", [build(db, name)])
    with db.cursor().copy(f"COPY copied TO STDOUT (FORMAT {form})") as source, \
            latin1.cursor().copy(f"COPY copied FROM STDIN (FORMAT {form})") as target:
        for block in source:
            target.write(block)

    answer, text = latin1.execute(ask).fetchone()
    assert (answer, text) == db.execute(ask).fetchone()
    assert text == build(latin1, name)


def test_hashes_do_not_depend_on_oids(db, latin1):
    for connection in (db, latin1):
        connection.execute("CREATE TYPE mood AS ENUM ('sad', 'gläd');"
                           "CREATE TYPE pair AS (m mood, ms mood[], j jsonb)")
    query = """SELECT stream.hll_agg('(sad,{gläd},"[""é""]")'::pair)::text"""
    assert value(db, "SELECT 'mood'::regtype::oid") != value(latin1, "SELECT 'mood'::regtype::oid")
    assert value(db, query) == value(latin1, query)


def test_a_nondeterministic_collation_decides_what_is_distinct(db):
    try:
        db.execute("CREATE COLLATION folded"
                   " (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    except psycopg.errors.FeatureNotSupported:
        pytest.skip("this server was built without ICU")
    assert value(db, "SELECT stream.approx_count_distinct(x COLLATE folded)"
                     " FROM unnest('{a, A, b}'::text[]) x") == 2


def test_probes_tell_large_stored_sketches_apart(db):
    db.execute("""
        CREATE TABLE filters AS SELECT k, stream.bloom_agg(k * 100000 + i, 20000, 1e-6) AS f
        FROM generate_series(1, 3) k, generate_series(1, (10 ^ k)::int * 20) i GROUP BY k""")
    assert db.execute("""
        SELECT k, probe FROM filters, generate_series(1, 3) probe
        WHERE stream.bloom_contains(f, probe * 100000 + 1) ORDER BY k
        """).fetchall() == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("name", SKETCHES)
def test_any_damage_is_noticed(db, name):
    binary = build(db, name, "bytea")
    packed = binary[:-4]
    assert sealed(packed) == binary
    damaged = [binary[:i] + bytes([binary[i] ^ 0x10]) + binary[i + 1:] for i in range(len(binary))]
    damaged += [binary[:i] for i in range(len(binary))]
    damaged += [sealed(packed[:i]) for i in range(len(packed))] + [sealed(packed + b"\0")]
    read = f"SELECT $1::{type_of(name)}"
    assert set(outcomes(db, read, damaged)) == {"22P03"}
    assert outcomes(db, read, [binary, sealed(b"\2" + packed[1:])]) == ["accepted", "0A000"]


@pytest.mark.parametrize("name", SKETCHES)
def test_wrong_contents_under_a_right_checksum_are_refused_or_usable(db, name):
    packed = build(db, name, "bytea")[:-4]
    generator = random.Random(name)
    altered = []
    for i in range(1, len(packed)):
        for replacement in (b"\0", b"\x7f", b"\xff", b"\xff" * 8 + b"\x7f", generator.randbytes(1)):
            altered.append(sealed(packed[:i] + replacement + packed[i + 1:]))

    # JSON that a sketch holds is refused as any JSON would be.
    results = outcomes(db, f"SELECT $1::{type_of(name)}", altered)
    assert {"22P03"} <= set(results) <= {"accepted", "22P03", "22P02", "22021"}

    # What is accepted merges into something that is accepted too.
    accepted = [binary for binary, result in zip(altered, results) if result == "accepted"]
    assert set(outcomes(db, f"""
        SELECT stream.{SKETCHES[name][1]}
        FROM (SELECT $1::{type_of(name)}) x (one),
             LATERAL (VALUES (one), (stream.merge(one, one)::bytea::{type_of(name)})) y (s)
        """, accepted)) <= {"accepted", "22003", "22023", "42804"}
