-- What version 0.1 stored. Made by: python3 -m tools.released 0.1
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA stream;
CREATE EXTENSION IF NOT EXISTS stream WITH SCHEMA stream;
COMMENT ON EXTENSION stream IS 'continuous queries over streams';
CREATE TYPE public.mood AS ENUM (
    'calm',
    'wild'
);
CREATE DOMAIN public.small AS integer
	CONSTRAINT small_check CHECK ((VALUE < 100));
CREATE TYPE public.spot AS (
	x integer,
	label text,
	mood public.mood
);
CREATE FUNCTION public.consume(events integer) RETURNS void
    LANGUAGE sql
    AS $$
    INSERT INTO seen (reader, id) SELECT 'consumer', id FROM stream.read(NULL::trades, 'c', events)
$$;
CREATE FUNCTION public.doubled(v integer) RETURNS integer
    LANGUAGE plpgsql STABLE
    AS $$BEGIN RETURN 2 * v; END$$;
CREATE FUNCTION public.mix(state integer, v integer) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT
    RETURN (((state * 3) + v) % 1009);
CREATE FOREIGN TABLE public.trades (
    id integer,
    ts timestamp with time zone,
    k text,
    v integer,
    fee integer DEFAULT 9
)
SERVER stream
OPTIONS (
    lateness '00:03:00',
    retention '36500 days'
);
ALTER FOREIGN TABLE public.trades ALTER COLUMN id OPTIONS (
    id '1'
);
ALTER FOREIGN TABLE public.trades ALTER COLUMN ts OPTIONS (
    event_time 'true',
    id '3'
);
ALTER FOREIGN TABLE public.trades ALTER COLUMN k OPTIONS (
    id '4'
);
ALTER FOREIGN TABLE public.trades ALTER COLUMN v OPTIONS (
    id '5'
);
ALTER FOREIGN TABLE public.trades ALTER COLUMN fee OPTIONS (
    id '221935818',
    missing '07000000'
);
CREATE FUNCTION public.note(trade public.trades) RETURNS void
    LANGUAGE sql
    AS $$ INSERT INTO seen (reader, id) VALUES ('each', trade.id) $$;
CREATE FUNCTION public.note_all(batch public.trades[]) RETURNS void
    LANGUAGE sql
    AS $$ INSERT INTO seen (reader, id) SELECT 'batched', id FROM unnest(batch) $$;
CREATE FUNCTION public.send() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    round int := count(*) / 5 FROM sent_quotes;
    start timestamptz := '2020-01-01 00:00+00';
BEGIN
    WITH new AS (INSERT INTO sent_quotes
                 SELECT n, start + n * interval '2 min', chr(97 + n * n % 7 % 3), n * 5 % 9
                 FROM generate_series(5 * round, 5 * round + 4) n RETURNING *)
    INSERT INTO quotes TABLE new;
    WITH new AS (INSERT INTO sent_trades (id, ts, k, v)
                 SELECT 6 * round + i, start + minute * interval '1 min',
                        chr(97 + (round + i * i) % 3), (round * 3 + i * 7) % 10
                 FROM generate_series(0, 4 + (round >= 2)::int) i,
                      LATERAL (SELECT 10 * round + CASE i WHEN 5 THEN -11 ELSE 2 * i END) m (minute)
                 RETURNING *)
    INSERT INTO trades (id, ts, k, v) SELECT id, ts, k, v FROM new;
    WITH new AS (INSERT INTO sent_readings
                 SELECT id, k, v FROM sent_quotes WHERE id >= 5 * round ORDER BY id RETURNING *)
    INSERT INTO readings TABLE new;
    WITH new AS (INSERT INTO sent_things
                 SELECT round, m, ARRAY[m, NULL], '[2:3][1:1]={{1},{2}}', ROW(n, 'a "b"', m)::spot,
                        numrange(n, NULL), int4multirange(int4range(0, n + 1), '[8,9)'),
                        format('a & !b%s', n)::tsquery, 'c:1 d', n, box(point(0, n)), m
                 FROM (SELECT round % 3, (enum_range(NULL::mood))[1 + round % 3 % 2]) t (n, m)
                 RETURNING *)
    INSERT INTO things TABLE new;

    INSERT INTO orders SELECT id, k, v FROM sent_quotes WHERE id >= 5 * round + 2;
    UPDATE orders SET k = CASE k WHEN 'a' THEN 'c' ELSE 'a' END WHERE id = 5 * round - 2;
    DELETE FROM orders WHERE id = 5 * round - 6;
    UPDATE limits SET most = (most + 4) % 9 WHERE k = chr(97 + round % 2);
END $$;
CREATE AGGREGATE public.digest(integer) (
    SFUNC = public.mix,
    STYPE = integer,
    INITCOND = '1'
);
CREATE AGGREGATE public.total(integer) (
    SFUNC = int4pl,
    STYPE = integer,
    INITCOND = '0',
    COMBINEFUNC = int4pl
);


SET default_tablespace = '';

SET default_table_access_method = heap;
CREATE TABLE public.arrived (
    count bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.arrived REPLICA IDENTITY FULL;
CREATE FOREIGN TABLE public.quotes (
    id integer,
    ts timestamp with time zone,
    k text,
    v integer
)
SERVER stream
OPTIONS (
    lateness '00:03:00',
    retention '36500 days'
);
ALTER FOREIGN TABLE public.quotes ALTER COLUMN id OPTIONS (
    id '1'
);
ALTER FOREIGN TABLE public.quotes ALTER COLUMN ts OPTIONS (
    event_time 'true',
    id '2'
);
ALTER FOREIGN TABLE public.quotes ALTER COLUMN k OPTIONS (
    id '3'
);
ALTER FOREIGN TABLE public.quotes ALTER COLUMN v OPTIONS (
    id '4'
);
CREATE VIEW public."arrived$query" AS
 SELECT query.count
   FROM ( SELECT count(*) AS count
           FROM (public.quotes
             JOIN ( SELECT) w ON ((stream.over_range('36500 days'::interval, NULL::interval) AND stream.on_arrival()))) quotes_1) query
  WHERE stream.continuous('public.arrived'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.as_of (
    id integer,
    earlier integer
);

ALTER TABLE ONLY public.as_of REPLICA IDENTITY FULL;
CREATE VIEW public."as_of$query" AS
 SELECT query.id,
    query.earlier
   FROM ( SELECT a.id,
            b.id AS earlier
           FROM (public.quotes a
             LEFT JOIN public.quotes b ON (stream.asof(((b.k = a.k) AND (b.ts < a.ts)))))) query
  WHERE stream.continuous('public.as_of'::regclass, 'table'::text, '{grace=00:20:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE VIEW public.batched AS
 SELECT
   FROM public.trades new_1
  WHERE stream.continuous_trigger('batched'::text, true, public.note_all(ARRAY[new_1.*]), '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.begun_late (
    count bigint,
    min integer
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.begun_late REPLICA IDENTITY FULL;
CREATE FOREIGN TABLE public.readings (
    id integer,
    k text,
    v integer
)
SERVER stream
OPTIONS (
    retention '00:00:00.001'
);
ALTER FOREIGN TABLE public.readings ALTER COLUMN id OPTIONS (
    id '1'
);
ALTER FOREIGN TABLE public.readings ALTER COLUMN k OPTIONS (
    id '2'
);
ALTER FOREIGN TABLE public.readings ALTER COLUMN v OPTIONS (
    id '3'
);
CREATE VIEW public."begun_late$query" AS
 SELECT query.count,
    query.min
   FROM ( SELECT count(*) AS count,
            min(readings.id) AS min
           FROM public.readings) query
  WHERE stream.continuous('public.begun_late'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.best_windows (
    window_start timestamp with time zone,
    sum bigint
);

ALTER TABLE ONLY public.best_windows REPLICA IDENTITY FULL;
CREATE VIEW public."best_windows$query" AS
 SELECT query.window_start,
    query.sum
   FROM ( SELECT trades_1.window_start,
            sum(trades_1.v) AS sum
           FROM (public.trades
             JOIN stream.bounds() w(window_start, window_end) ON (stream.over_hop('00:10:00'::interval, '00:10:00'::interval))) trades_1
          GROUP BY trades_1.window_start
          ORDER BY (sum(trades_1.v)) DESC, trades_1.window_start
         LIMIT 3) query
  WHERE stream.continuous('public.best_windows'::regclass, 'table'::text, '{grace=00:20:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.bounded (
    count bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.bounded REPLICA IDENTITY FULL;
CREATE VIEW public."bounded$query" AS
 SELECT query.count
   FROM ( SELECT count(*) AS count
           FROM (public.trades
             JOIN ( SELECT) w ON ((stream.over_between('2020-01-01 00:10:00+00'::timestamp with time zone, '2020-01-01 01:00:00+00'::timestamp with time zone) AND stream.keeping((trades.v > 1))))) trades_1) query
  WHERE stream.continuous('public.bounded'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.changed (
    k text,
    most integer,
    stream_diff integer,
    stream_seq bigint NOT NULL,
    stream_time timestamp with time zone
);
CREATE TABLE public.limits (
    k text NOT NULL,
    most integer
);
CREATE VIEW public."changed$query" AS
 SELECT query.k,
    query.most
   FROM ( SELECT limits.k,
            limits.most
           FROM public.limits) query
  WHERE stream.continuous('public.changed'::regclass, 'changes'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE FOREIGN TABLE public.closed (
    began timestamp with time zone,
    count bigint,
    stream_time timestamp with time zone
)
SERVER stream
OPTIONS (
    retention '36500 days'
);
ALTER FOREIGN TABLE public.closed ALTER COLUMN began OPTIONS (
    id '1'
);
ALTER FOREIGN TABLE public.closed ALTER COLUMN count OPTIONS (
    id '2'
);
ALTER FOREIGN TABLE public.closed ALTER COLUMN stream_time OPTIONS (
    event_time 'true',
    id '3'
);
CREATE VIEW public."closed$query" AS
 SELECT query.began,
    query.count
   FROM ( SELECT quotes_1.window_start AS began,
            count(DISTINCT quotes_1.v) AS count
           FROM (public.quotes
             JOIN stream.bounds() w(window_start, window_end) ON (stream.over_hop('00:20:00'::interval, '00:10:00'::interval))) quotes_1
          GROUP BY quotes_1.window_start) query
  WHERE stream.continuous('public.closed'::regclass, 'table'::text, '{emit=final}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.cowindowed (
    id integer,
    later integer
);

ALTER TABLE ONLY public.cowindowed REPLICA IDENTITY FULL;
CREATE VIEW public."cowindowed$query" AS
 SELECT query.id,
    query.later
   FROM ( SELECT a_1.id,
            b_1.id AS later
           FROM ((public.quotes a
             JOIN stream.bounds() w(window_start, window_end) ON (stream.over_hop('00:10:00'::interval, '00:10:00'::interval))) a_1
             JOIN (public.quotes b
             JOIN stream.bounds() w_1(window_start, window_end) ON (stream.over_hop('00:10:00'::interval, '00:10:00'::interval))) b_1 ON (((a_1.window_start = b_1.window_start) AND ((a_1.id + 3) = b_1.id))))) query
  WHERE stream.continuous('public.cowindowed'::regclass, 'table'::text, '{grace=00:00:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.daily (
    window_start timestamp with time zone,
    count bigint
);

ALTER TABLE ONLY public.daily REPLICA IDENTITY FULL;
CREATE VIEW public."daily$query" AS
 SELECT query.window_start,
    query.count
   FROM ( SELECT trades_1.window_start,
            count(*) AS count
           FROM (public.trades
             JOIN stream.bounds() w(window_start, window_end) ON ((stream.over_hop('1 day'::interval, '1 day'::interval) AND stream.in_zone('America/New_York'::text)))) trades_1
          GROUP BY trades_1.window_start) query
  WHERE stream.continuous('public.daily'::regclass, 'table'::text, '{grace=00:20:00,"retention=30 days"}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.departed (
    id integer,
    stream_seq bigint NOT NULL,
    stream_time timestamp with time zone
);
CREATE VIEW public."departed$query" AS
 SELECT query.id
   FROM ( SELECT quotes_1.id
           FROM (public.quotes
             JOIN ( SELECT) w ON (stream.over_range('00:15:00'::interval, NULL::interval))) quotes_1) query
  WHERE stream.continuous('public.departed'::regclass, 'dstream'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.downstream (
    id integer
);

ALTER TABLE ONLY public.downstream REPLICA IDENTITY FULL;
CREATE FOREIGN TABLE public.large (
    id integer,
    ts timestamp with time zone
)
SERVER stream
OPTIONS (
    retention '36500 days'
);
ALTER FOREIGN TABLE public.large ALTER COLUMN id OPTIONS (
    id '1'
);
ALTER FOREIGN TABLE public.large ALTER COLUMN ts OPTIONS (
    event_time 'true',
    id '2'
);
CREATE VIEW public."downstream$query" AS
 SELECT query.id
   FROM ( SELECT large_1.id
           FROM (public.large
             JOIN ( SELECT) w ON (stream.over_range('00:15:00'::interval, NULL::interval))) large_1) query
  WHERE stream.continuous('public.downstream'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE VIEW public.each_trade AS
 SELECT
   FROM public.trades new_1
  WHERE stream.continuous_trigger('each_trade'::text, true, public.note(new_1.*), '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.entered (
    id integer,
    share integer,
    stream_seq bigint NOT NULL,
    stream_time timestamp with time zone
);
CREATE VIEW public."entered$query" AS
 SELECT query.id,
    query.share
   FROM ( SELECT quotes_1.id,
            (60 / quotes_1.v) AS share
           FROM (public.quotes
             JOIN ( SELECT) w ON (stream.over_now())) quotes_1) query
  WHERE stream.continuous('public.entered'::regclass, 'istream'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.excepted (
    v integer
);

ALTER TABLE ONLY public.excepted REPLICA IDENTITY FULL;
CREATE TABLE public.orders (
    id integer,
    k text,
    v integer
)
PARTITION BY LIST (k);
CREATE VIEW public."excepted$query" AS
 SELECT query.v
   FROM ((
                 SELECT readings.v
                   FROM public.readings
                UNION ALL
                 SELECT 1
        ) EXCEPT ALL
         SELECT orders.v
           FROM public.orders) query
  WHERE stream.continuous('public.excepted'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.extended (
    count bigint,
    sum bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.extended REPLICA IDENTITY FULL;
CREATE VIEW public."extended$query" AS
 SELECT query.count,
    query.sum
   FROM ( SELECT count(*) AS count,
            sum(trades.fee) AS sum
           FROM public.trades) query
  WHERE stream.continuous('public.extended'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.failed (
    count bigint,
    CONSTRAINT few CHECK ((count < 15))
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.failed REPLICA IDENTITY FULL;
CREATE VIEW public."failed$query" AS
 SELECT query.count
   FROM ( SELECT count(*) AS count
           FROM public.trades) query
  WHERE stream.continuous('public.failed'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.framed (
    id integer,
    lead integer,
    sum bigint,
    count bigint
);

ALTER TABLE ONLY public.framed REPLICA IDENTITY FULL;
CREATE VIEW public."framed$query" AS
 SELECT query.id,
    query.lead,
    query.sum,
    query.count
   FROM ( SELECT quotes.id,
            lead(quotes.v) OVER w AS lead,
            sum(quotes.v) OVER (w ROWS 2 PRECEDING) AS sum,
            count(*) OVER w AS count
           FROM public.quotes
          WINDOW w AS (PARTITION BY quotes.k ORDER BY quotes.ts, quotes.id)) query
  WHERE stream.continuous('public.framed'::regclass, 'table'::text, '{grace=00:20:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.hopped (
    window_start timestamp with time zone,
    sum bigint
);

ALTER TABLE ONLY public.hopped REPLICA IDENTITY FULL;
CREATE VIEW public."hopped$query" AS
 SELECT query.window_start,
    query.sum
   FROM ( SELECT trades_1.window_start,
            sum(trades_1.v) AS sum
           FROM (public.trades
             JOIN stream.bounds() w(window_start, window_end) ON (stream.over_hop('00:20:00'::interval, '00:10:00'::interval))) trades_1
          GROUP BY trades_1.window_start) query
  WHERE stream.continuous('public.hopped'::regclass, 'table'::text, '{grace=00:20:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.hopped_kinds (
    window_start timestamp with time zone,
    count bigint
);

ALTER TABLE ONLY public.hopped_kinds REPLICA IDENTITY FULL;
CREATE VIEW public."hopped_kinds$query" AS
 SELECT query.window_start,
    query.count
   FROM ( SELECT trades_1.window_start,
            count(DISTINCT trades_1.v) AS count
           FROM (public.trades
             JOIN stream.bounds() w(window_start, window_end) ON (stream.over_hop('00:20:00'::interval, '00:10:00'::interval))) trades_1
          GROUP BY trades_1.window_start) query
  WHERE stream.continuous('public.hopped_kinds'::regclass, 'table'::text, '{grace=00:20:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.joined (
    k text,
    most integer,
    count bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.joined REPLICA IDENTITY FULL;
CREATE VIEW public."joined$query" AS
 SELECT query.k,
    query.most,
    query.count
   FROM ( SELECT k,
            limits.most,
            count(readings_1.id) AS count
           FROM ((public.readings readings(id, k_1, v)
             JOIN ( SELECT) w ON (stream.over_unbounded())) readings_1(id, k, v)
             FULL JOIN public.limits USING (k))
          GROUP BY k, limits.most) query
  WHERE stream.continuous('public.joined'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.kept (
    last_id integer,
    hll stream.hll,
    quantiles stream.quantiles,
    topk stream.topk,
    countmin stream.countmin,
    ams stream.ams,
    bloom stream.bloom,
    reservoir stream.reservoir,
    exphist stream.exphist,
    wavelet stream.wavelet
);
CREATE TABLE public.keyed (
    mood public.mood,
    moods public.mood[],
    grid integer[],
    spot public.spot,
    span numrange,
    spans int4multirange,
    query tsquery,
    words tsvector,
    size public.small,
    label name,
    count bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.keyed REPLICA IDENTITY FULL;
CREATE FOREIGN TABLE public.things (
    id integer,
    mood public.mood,
    moods public.mood[],
    grid integer[],
    spot public.spot,
    span numrange,
    spans int4multirange,
    query tsquery,
    words tsvector,
    size public.small,
    area box,
    label name
)
SERVER stream
OPTIONS (
    retention '36500 days'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN id OPTIONS (
    id '1'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN mood OPTIONS (
    id '2'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN moods OPTIONS (
    id '3'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN grid OPTIONS (
    id '4'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN spot OPTIONS (
    id '5'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN span OPTIONS (
    id '6'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN spans OPTIONS (
    id '7'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN query OPTIONS (
    id '8'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN words OPTIONS (
    id '9'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN size OPTIONS (
    id '10'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN area OPTIONS (
    id '11'
);
ALTER FOREIGN TABLE public.things ALTER COLUMN label OPTIONS (
    id '12'
);
CREATE VIEW public."keyed$query" AS
 SELECT query.mood,
    query.moods,
    query.grid,
    query.spot,
    query.span,
    query.spans,
    query.query,
    query.words,
    query.size,
    query.label,
    query.count
   FROM ( SELECT things.mood,
            things.moods,
            things.grid,
            things.spot,
            things.span,
            things.spans,
            things.query,
            things.words,
            things.size,
            things.label,
            count(*) AS count
           FROM public.things
          GROUP BY things.mood, things.moods, things.grid, things.spot, things.span, things.spans, things.query, things.words, things.size, things.label) query
  WHERE stream.continuous('public.keyed'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE VIEW public."large$query" AS
 SELECT query.id,
    query.ts
   FROM ( SELECT trades.id,
            trades.ts
           FROM public.trades
          WHERE (trades.v > 2)) query
  WHERE stream.continuous('public.large'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE VIEW public.large_orders AS
 SELECT orders.id,
    orders.k,
    orders.v
   FROM public.orders
  WHERE (orders.v > 2);
CREATE TABLE public.last_of_key (
    k text,
    id integer
);

ALTER TABLE ONLY public.last_of_key REPLICA IDENTITY FULL;
CREATE VIEW public."last_of_key$query" AS
 SELECT query.k,
    query.id
   FROM ( SELECT readings_1.k,
            readings_1.id
           FROM (public.readings
             JOIN ( SELECT) w ON (stream.over_partition('3'::bigint, readings.k))) readings_1) query
  WHERE stream.continuous('public.last_of_key'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.last_rows (
    id integer
);

ALTER TABLE ONLY public.last_rows REPLICA IDENTITY FULL;
CREATE VIEW public."last_rows$query" AS
 SELECT query.id
   FROM ( SELECT trades_1.id
           FROM (public.trades
             JOIN ( SELECT) w ON (stream.over_rows('8'::bigint, NULL::bigint))) trades_1) query
  WHERE stream.continuous('public.last_rows'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.last_things (
    id integer,
    mood public.mood,
    moods public.mood[],
    grid integer[],
    spot public.spot,
    span numrange,
    spans int4multirange,
    query tsquery,
    words tsvector,
    size public.small,
    area box,
    label name
);

ALTER TABLE ONLY public.last_things REPLICA IDENTITY FULL;
CREATE VIEW public."last_things$query" AS
 SELECT query.id,
    query.mood,
    query.moods,
    query.grid,
    query.spot,
    query.span,
    query.spans,
    query.query,
    query.words,
    query.size,
    query.area,
    query.label
   FROM ( SELECT things_1.id,
            things_1.mood,
            things_1.moods,
            things_1.grid,
            things_1.spot,
            things_1.span,
            things_1.spans,
            things_1.query,
            things_1.words,
            things_1.size,
            things_1.area,
            things_1.label
           FROM (public.things
             JOIN ( SELECT) w ON (stream.over_partition('1'::bigint, things.size))) things_1) query
  WHERE stream.continuous('public.last_things'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.layered (
    sum numeric,
    max bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.layered REPLICA IDENTITY FULL;
CREATE TABLE public.totals (
    k text,
    n bigint,
    ints bigint,
    bigints numeric,
    floats double precision,
    numerics numeric,
    most integer,
    kinds bigint,
    spread numeric,
    digest integer,
    ids integer[],
    latest integer
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.totals REPLICA IDENTITY FULL;
CREATE VIEW public."layered$query" AS
 SELECT query.sum,
    query.max
   FROM ( SELECT sum(totals.ints) AS sum,
            max(totals.n) AS max
           FROM public.totals) query
  WHERE stream.continuous('public.layered'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.listings (
    k text NOT NULL,
    sector text
);
CREATE TABLE public.looked_up (
    sector text,
    sum bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.looked_up REPLICA IDENTITY FULL;
CREATE VIEW public."looked_up$query" AS
 SELECT query.sector,
    query.sum
   FROM ( SELECT listings.sector,
            sum(trades.v) AS sum
           FROM (public.trades
             JOIN public.listings USING (k))
          GROUP BY listings.sector) query
  WHERE stream.continuous('public.looked_up'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.matched (
    k text,
    began integer,
    ended integer
);

ALTER TABLE ONLY public.matched REPLICA IDENTITY FULL;
CREATE VIEW public."matched$query" AS
 SELECT query.k,
    query.began,
    query.ended
   FROM ( SELECT match_1.k,
            match_1.began,
            match_1.ended
           FROM ( SELECT quotes.k,
                    stream.match_value('a'::text, false, false, 0, 0, quotes.id) AS began,
                    stream.match_value('c'::text, false, false, 0, 0, quotes.id) AS ended
                   FROM public.quotes
                  WHERE (stream.match_recognize('a b c'::text, 'one row'::text, 'to next row'::text, NULL::text, '01:00:00'::interval) AND stream.match_partition(quotes.k) AND stream.match_order(quotes.ts, false, false) AND stream.match_define('c'::text, ((stream.match_value(NULL::text, false, false, 0, 0, quotes.v) <> stream.match_value('a'::text, false, false, 0, 0, quotes.v)) IS TRUE)))) match_1) query
  WHERE stream.continuous('public.matched'::regclass, 'table'::text, '{grace=00:20:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.ordered (
    k text,
    most integer,
    median integer
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.ordered REPLICA IDENTITY FULL;
CREATE VIEW public."ordered$query" AS
 SELECT query.k,
    query.most,
    query.median
   FROM ( SELECT large_orders.k,
            max(large_orders.v) AS most,
            percentile_disc((0.5)::double precision) WITHIN GROUP (ORDER BY large_orders.v) AS median
           FROM public.large_orders
          GROUP BY ROLLUP(large_orders.k)) query
  WHERE stream.continuous('public.ordered'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.orders_a (
    id integer,
    k text,
    v integer
);
CREATE TABLE public.orders_rest (
    id integer,
    k text,
    v integer
);
CREATE TABLE public.paired (
    id integer,
    quote integer
);

ALTER TABLE ONLY public.paired REPLICA IDENTITY FULL;
CREATE VIEW public."paired$query" AS
 SELECT query.id,
    query.quote
   FROM ( SELECT t.id,
            q.id AS quote
           FROM (public.trades t
             LEFT JOIN public.quotes q ON (((q.k = t.k) AND ((q.ts >= (t.ts + '00:01:00'::interval)) AND (q.ts <= (t.ts + '00:06:00'::interval))))))) query
  WHERE stream.continuous('public.paired'::regclass, 'table'::text, '{grace=00:20:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.paused (
    sum bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.paused REPLICA IDENTITY FULL;
CREATE VIEW public."paused$query" AS
 SELECT query.sum
   FROM ( SELECT sum(trades_1.v) AS sum
           FROM (public.trades
             JOIN ( SELECT) w ON (stream.over_range('00:15:00'::interval, NULL::interval))) trades_1) query
  WHERE stream.continuous('public.paused'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.periodic (
    sum bigint
);

ALTER TABLE ONLY public.periodic REPLICA IDENTITY FULL;
CREATE VIEW public."periodic$query" AS
 SELECT query.sum
   FROM ( SELECT sum(quotes_1.v) AS sum
           FROM (public.quotes
             JOIN ( SELECT) w ON (stream.over_unbounded())) quotes_1) query
  WHERE stream.continuous('public.periodic'::regclass, 'table'::text, '{every=00:04:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.punctual (
    window_start timestamp with time zone,
    count bigint
);

ALTER TABLE ONLY public.punctual REPLICA IDENTITY FULL;
CREATE VIEW public."punctual$query" AS
 SELECT query.window_start,
    query.count
   FROM ( SELECT trades_1.window_start,
            count(*) AS count
           FROM (public.trades
             JOIN stream.bounds() w(window_start, window_end) ON (stream.over_hop('00:10:00'::interval, '00:10:00'::interval))) trades_1
          GROUP BY trades_1.window_start) query
  WHERE stream.continuous('public.punctual'::regclass, 'table'::text, '{grace=00:00:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.ranged (
    k text,
    floats double precision,
    "least" integer,
    total integer
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.ranged REPLICA IDENTITY FULL;
CREATE VIEW public."ranged$query" AS
 SELECT query.k,
    query.floats,
    query."least",
    query.total
   FROM ( SELECT trades_1.k,
            sum(((trades_1.v)::double precision / (4)::double precision)) AS floats,
            min(trades_1.v) AS "least",
            public.total(trades_1.v) AS total
           FROM (public.trades
             JOIN ( SELECT) w ON (stream.over_range('00:15:00'::interval, NULL::interval))) trades_1
          GROUP BY trades_1.k) query
  WHERE stream.continuous('public.ranged'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.rebuilt (
    sum bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.rebuilt REPLICA IDENTITY FULL;
CREATE VIEW public."rebuilt$query" AS
 SELECT query.sum
   FROM ( SELECT sum(quotes.v) AS sum
           FROM public.quotes
          WHERE (quotes.k <> 'a'::text)) query
  WHERE stream.continuous('public.rebuilt'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.recent (
    id integer
);

ALTER TABLE ONLY public.recent REPLICA IDENTITY FULL;
CREATE VIEW public."recent$query" AS
 SELECT query.id
   FROM ( SELECT trades.id
           FROM public.trades
          WHERE (trades.ts > (stream.now() - '00:15:00'::interval))) query
  WHERE stream.continuous('public.recent'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.records (
    pair text,
    count bigint,
    array_agg text
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.records REPLICA IDENTITY FULL;
CREATE VIEW public."records$query" AS
 SELECT query.pair,
    query.count,
    query.array_agg
   FROM ( SELECT (t.pair)::text AS pair,
            count(DISTINCT ROW(t.size, t.span)) AS count,
            (array_agg(ROW(t.id, t.query)))::text AS array_agg
           FROM ( SELECT ROW(things.mood, things.label) AS pair,
                    things.id,
                    things.mood,
                    things.moods,
                    things.grid,
                    things.spot,
                    things.span,
                    things.spans,
                    things.query,
                    things.words,
                    things.size,
                    things.area,
                    things.label
                   FROM public.things) t
          GROUP BY t.pair) query
  WHERE stream.continuous('public.records'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.reevaluated (
    id integer
);

ALTER TABLE ONLY public.reevaluated REPLICA IDENTITY FULL;
CREATE VIEW public."reevaluated$query" AS
 SELECT query.id
   FROM ( SELECT readings.id
           FROM public.readings
          ORDER BY readings.id
         OFFSET 17) query
  WHERE stream.continuous('public.reevaluated'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.remembered (
    doubled integer
);

ALTER TABLE ONLY public.remembered REPLICA IDENTITY FULL;
CREATE VIEW public."remembered$query" AS
 SELECT query.doubled
   FROM ( SELECT public.doubled(quotes_1.v) AS doubled
           FROM (public.quotes
             JOIN ( SELECT) w ON (stream.over_range('00:15:00'::interval, NULL::interval))) quotes_1) query
  WHERE stream.continuous('public.remembered'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.repeated (
    sum bigint,
    stream_seq bigint NOT NULL,
    stream_time timestamp with time zone
);
CREATE VIEW public."repeated$query" AS
 SELECT query.sum
   FROM ( SELECT sum(quotes_1.v) AS sum
           FROM (public.quotes
             JOIN ( SELECT) w ON (stream.over_rows('2'::bigint, NULL::bigint))) quotes_1) query
  WHERE stream.continuous('public.repeated'::regclass, 'rstream'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.resampled (
    sum bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.resampled REPLICA IDENTITY FULL;
CREATE VIEW public."resampled$query" AS
 SELECT query.sum
   FROM ( SELECT sum(quotes_1.id) AS sum
           FROM (public.quotes
             JOIN ( SELECT) w ON ((stream.over_unbounded() AND stream.sampled('50'::double precision)))) quotes_1) query
  WHERE stream.continuous('public.resampled'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.sampled (
    sum bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.sampled REPLICA IDENTITY FULL;
CREATE VIEW public."sampled$query" AS
 SELECT query.sum
   FROM ( SELECT sum(quotes_1.id) AS sum
           FROM (public.quotes
             JOIN ( SELECT) w ON ((stream.over_unbounded() AND stream.sampled('50'::double precision)))) quotes_1) query
  WHERE stream.continuous('public.sampled'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE FOREIGN TABLE public.scalars (
    a boolean,
    b "char",
    c smallint,
    d integer,
    e bigint,
    f oid,
    g real,
    h double precision,
    i money,
    j date,
    k time without time zone,
    l timestamp without time zone,
    m timestamp with time zone,
    n pg_lsn,
    o interval,
    p time with time zone,
    q uuid,
    r point,
    s macaddr,
    t macaddr8,
    u text,
    v character varying(3),
    w character(3),
    x bytea,
    y numeric,
    z json,
    aa jsonb,
    ab inet,
    ac cidr,
    ad bit(2),
    ae bit varying,
    af text
)
SERVER stream
OPTIONS (
    retention '36500 days'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN a OPTIONS (
    id '1'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN b OPTIONS (
    id '2'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN c OPTIONS (
    id '3'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN d OPTIONS (
    id '4'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN e OPTIONS (
    id '5'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN f OPTIONS (
    id '6'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN g OPTIONS (
    id '7'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN h OPTIONS (
    id '8'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN i OPTIONS (
    id '9'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN j OPTIONS (
    id '10'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN k OPTIONS (
    id '11'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN l OPTIONS (
    id '12'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN m OPTIONS (
    id '13'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN n OPTIONS (
    id '14'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN o OPTIONS (
    id '15'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN p OPTIONS (
    id '16'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN q OPTIONS (
    id '17'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN r OPTIONS (
    id '18'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN s OPTIONS (
    id '19'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN t OPTIONS (
    id '20'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN u OPTIONS (
    id '21'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN v OPTIONS (
    id '22'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN w OPTIONS (
    id '23'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN x OPTIONS (
    id '24'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN y OPTIONS (
    id '25'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN z OPTIONS (
    id '26'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN aa OPTIONS (
    id '27'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN ab OPTIONS (
    id '28'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN ac OPTIONS (
    id '29'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN ad OPTIONS (
    id '30'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN ae OPTIONS (
    id '31'
);
ALTER FOREIGN TABLE public.scalars ALTER COLUMN af OPTIONS (
    id '32'
);
CREATE TABLE public.seen (
    number integer NOT NULL,
    reader text,
    id integer
);
CREATE SEQUENCE public.seen_number_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.seen_number_seq OWNED BY public.seen.number;
CREATE TABLE public.sent_quotes (
    id integer,
    ts timestamp with time zone,
    k text,
    v integer
);
CREATE TABLE public.sent_readings (
    id integer,
    k text,
    v integer
);
CREATE TABLE public.sent_scalars (
    a boolean,
    b "char",
    c smallint,
    d integer,
    e bigint,
    f oid,
    g real,
    h double precision,
    i money,
    j date,
    k time without time zone,
    l timestamp without time zone,
    m timestamp with time zone,
    n pg_lsn,
    o interval,
    p time with time zone,
    q uuid,
    r point,
    s macaddr,
    t macaddr8,
    u text,
    v character varying(3),
    w character(3),
    x bytea,
    y numeric,
    z json,
    aa jsonb,
    ab inet,
    ac cidr,
    ad "bit",
    ae bit varying,
    af text
);
CREATE TABLE public.sent_things (
    id integer,
    mood public.mood,
    moods public.mood[],
    grid integer[],
    spot public.spot,
    span numrange,
    spans int4multirange,
    query tsquery,
    words tsvector,
    size public.small,
    area box,
    label name
);
CREATE TABLE public.sent_trades (
    id integer,
    ts timestamp with time zone,
    k text,
    v integer,
    fee integer DEFAULT 9
);
CREATE TABLE public.session_rows (
    id integer,
    window_end timestamp with time zone
);

ALTER TABLE ONLY public.session_rows REPLICA IDENTITY FULL;
CREATE VIEW public."session_rows$query" AS
 SELECT query.id,
    query.window_end
   FROM ( SELECT quotes_1.id,
            quotes_1.window_end
           FROM (public.quotes
             JOIN stream.bounds() w(window_start, window_end) ON (stream.over_session('00:07:00'::interval, quotes.k))) quotes_1) query
  WHERE stream.continuous('public.session_rows'::regclass, 'table'::text, '{grace=00:00:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.sessions (
    k text,
    window_start timestamp with time zone,
    window_end timestamp with time zone,
    sum bigint
);

ALTER TABLE ONLY public.sessions REPLICA IDENTITY FULL;
CREATE VIEW public."sessions$query" AS
 SELECT query.k,
    query.window_start,
    query.window_end,
    query.sum
   FROM ( SELECT trades_1.k,
            trades_1.window_start,
            trades_1.window_end,
            sum(trades_1.v) AS sum
           FROM (public.trades
             JOIN stream.bounds() w(window_start, window_end) ON (stream.over_session('00:07:00'::interval, trades.k))) trades_1
          GROUP BY trades_1.k, trades_1.window_start, trades_1.window_end) query
  WHERE stream.continuous('public.sessions'::regclass, 'table'::text, '{grace=00:20:00}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.shares (
    id integer,
    sum bigint
);

ALTER TABLE ONLY public.shares REPLICA IDENTITY FULL;
CREATE VIEW public."shares$query" AS
 SELECT query.id,
    query.sum
   FROM ( SELECT readings.id,
            sum(readings.v) OVER (PARTITION BY readings.k) AS sum
           FROM public.readings) query
  WHERE stream.continuous('public.shares'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE VIEW public.shown_orders WITH (security_barrier='true') AS
 SELECT orders.id,
    orders.k,
    orders.v
   FROM public.orders
  WHERE (orders.k <> 'b'::text);
CREATE TABLE public.sketched (
    hll stream.hll,
    quantiles stream.quantiles,
    topk stream.topk,
    countmin stream.countmin,
    ams stream.ams,
    bloom stream.bloom,
    reservoir stream.reservoir,
    exphist stream.exphist,
    wavelet stream.wavelet
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.sketched REPLICA IDENTITY FULL;
CREATE VIEW public."sketched$query" AS
 SELECT query.hll,
    query.quantiles,
    query.topk,
    query.countmin,
    query.ams,
    query.bloom,
    query.reservoir,
    query.exphist,
    query.wavelet
   FROM ( SELECT stream.hll_agg(readings.id, (4)::bigint) AS hll,
            stream.quantiles_agg((readings.v)::double precision) AS quantiles,
            stream.topk_agg(readings.k) AS topk,
            stream.countmin_agg(readings.k, (0.5)::double precision, (0.5)::double precision) AS countmin,
            stream.ams_agg(readings.k, (0.5)::double precision, (0.5)::double precision) AS ams,
            stream.bloom_agg(readings.id, (50)::bigint) AS bloom,
            stream.reservoir_agg(readings.v, (100)::bigint) AS reservoir,
            stream.exphist_agg(to_timestamp((readings.id)::double precision), '00:01:00'::interval, (0.1)::double precision) AS exphist,
            stream.wavelet_agg((readings.v)::bigint, (16)::bigint, (16)::bigint) AS wavelet
           FROM public.readings) query
  WHERE stream.continuous('public.sketched'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.slid (
    k text,
    sum bigint,
    max integer
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.slid REPLICA IDENTITY FULL;
CREATE VIEW public."slid$query" AS
 SELECT query.k,
    query.sum,
    query.max
   FROM ( SELECT trades_1.k,
            sum(trades_1.v) AS sum,
            max(trades_1.v) AS max
           FROM (public.trades
             JOIN ( SELECT) w ON (stream.over_range('00:20:00'::interval, '00:04:00'::interval))) trades_1
          GROUP BY trades_1.k) query
  WHERE stream.continuous('public.slid'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.slid_rows (
    id integer
);

ALTER TABLE ONLY public.slid_rows REPLICA IDENTITY FULL;
CREATE VIEW public."slid_rows$query" AS
 SELECT query.id
   FROM ( SELECT quotes_1.id
           FROM (public.quotes
             JOIN ( SELECT) w ON (stream.over_rows('7'::bigint, '4'::bigint))) quotes_1) query
  WHERE stream.continuous('public.slid_rows'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE VIEW public."totals$query" AS
 SELECT query.k,
    query.n,
    query.ints,
    query.bigints,
    query.floats,
    query.numerics,
    query.most,
    query.kinds,
    query.spread,
    query.digest,
    query.ids,
    query.latest
   FROM ( SELECT readings.k,
            count(*) AS n,
            sum(readings.v) AS ints,
            avg((readings.v)::bigint) AS bigints,
            sum(((readings.v)::double precision / (4)::double precision)) AS floats,
            sum(((readings.v)::numeric * 1.5)) AS numerics,
            max(readings.v) AS most,
            count(DISTINCT readings.v) AS kinds,
            var_pop((readings.v)::numeric) AS spread,
            public.digest(readings.v) AS digest,
            array_agg(readings.id) AS ids,
            stream.last(readings.v, readings.id) AS latest
           FROM public.readings
          GROUP BY readings.k) query
  WHERE stream.continuous('public.totals'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.unfilled (
    count bigint
)
WITH (fillfactor='45');

ALTER TABLE ONLY public.unfilled REPLICA IDENTITY FULL;
CREATE VIEW public."unfilled$query" AS
 SELECT query.count
   FROM ( SELECT count(*) AS count
           FROM ((public.trades trades(id, ts, k_1, v, fee)
             JOIN ( SELECT) w ON (stream.over_unbounded())) trades_1(id, ts, k, v, fee)
             JOIN public.limits USING (k))) query
  WHERE stream.continuous('public.unfilled'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE TABLE public.unmatched (
    id integer
);

ALTER TABLE ONLY public.unmatched REPLICA IDENTITY FULL;
CREATE VIEW public."unmatched$query" AS
 SELECT query.id
   FROM ( SELECT o.id
           FROM public.shown_orders o
          WHERE (((100 / (o.id + 1)) > 0) AND (NOT (EXISTS ( SELECT
                   FROM public.limits l
                  WHERE ((l.k = o.k) AND (l.most > o.v))))))) query
  WHERE stream.continuous('public.unmatched'::regclass, 'table'::text, '{}'::text[], '{TimeZone=UTC,"DateStyle=ISO, MDY",IntervalStyle=postgres,extra_float_digits=1,"search_path=\"$user\", public",lc_numeric=C,lc_monetary=C,lc_time=C,bytea_output=hex,default_text_search_config=pg_catalog.english,xmlbinary=base64,xmloption=content,array_nulls=on,timezone_abbreviations=Default,standard_conforming_strings=on}'::text[]);
CREATE MATERIALIZED VIEW stream.ready AS
 SELECT stream.start() AS start
  WITH NO DATA;
ALTER MATERIALIZED VIEW stream.ready DEPENDS ON EXTENSION stream;
ALTER TABLE ONLY public.orders ATTACH PARTITION public.orders_a FOR VALUES IN ('a');
ALTER TABLE ONLY public.orders ATTACH PARTITION public.orders_rest DEFAULT;
ALTER TABLE ONLY public.seen ALTER COLUMN number SET DEFAULT nextval('public.seen_number_seq'::regclass);
COPY public.arrived (count) FROM stdin;
20
\.
COPY public.as_of (id, earlier) FROM stdin;
0	\N
1	\N
2	1
3	\N
4	3
5	2
6	5
7	0
8	6
9	8
10	4
11	10
12	9
13	12
14	7
15	13
16	15
17	11
\.
COPY public.begun_late (count, min) FROM stdin;
20	\N
\.
COPY public.best_windows (window_start, sum) FROM stdin;
2020-01-01 00:00:00+00	21
2020-01-01 00:20:00+00	20
2020-01-01 00:10:00+00	19
\.
COPY public.bounded (count) FROM stdin;
11
\.
COPY public.changed (k, most, stream_diff, stream_seq, stream_time) FROM stdin;
a	3	1	1	2026-12-31 09:58:15.846424+00
b	5	1	2	2026-12-31 09:58:15.846424+00
d	7	1	3	2026-12-31 09:58:15.846424+00
a	3	-1	4	2026-12-31 09:58:15.932582+00
b	5	-1	5	2026-12-31 09:58:15.932582+00
a	7	1	6	2026-12-31 09:58:15.932582+00
b	0	1	7	2026-12-31 09:58:15.932582+00
a	7	-1	8	2026-12-31 09:58:15.986444+00
a	2	1	9	2026-12-31 09:58:15.986444+00
b	0	-1	10	2026-12-31 09:58:16.036788+00
b	4	1	11	2026-12-31 09:58:16.036788+00
\.
COPY public.cowindowed (id, later) FROM stdin;
0	3
1	4
5	8
6	9
10	13
11	14
\.
COPY public.daily (window_start, count) FROM stdin;
2019-12-31 05:00:00+00	20
\.
COPY public.departed (id, stream_seq, stream_time) FROM stdin;
0	1	2020-01-01 00:15:00+00
1	2	2020-01-01 00:17:00+00
2	3	2020-01-01 00:19:00+00
3	4	2020-01-01 00:21:00+00
4	5	2020-01-01 00:23:00+00
5	6	2020-01-01 00:25:00+00
6	7	2020-01-01 00:27:00+00
7	8	2020-01-01 00:29:00+00
8	9	2020-01-01 00:31:00+00
9	10	2020-01-01 00:33:00+00
10	11	2020-01-01 00:35:00+00
\.
COPY public.downstream (id) FROM stdin;
13
15
16
18
19
20
\.
COPY public.entered (id, share, stream_seq, stream_time) FROM stdin;
1	12	1	2020-01-01 00:02:00+00
2	60	2	2020-01-01 00:04:00+00
3	10	3	2020-01-01 00:06:00+00
4	30	4	2020-01-01 00:08:00+00
5	8	5	2020-01-01 00:10:00+00
6	20	6	2020-01-01 00:12:00+00
7	7	7	2020-01-01 00:14:00+00
8	15	8	2020-01-01 00:16:00+00
10	12	9	2020-01-01 00:20:00+00
11	60	10	2020-01-01 00:22:00+00
12	10	11	2020-01-01 00:24:00+00
13	30	12	2020-01-01 00:26:00+00
14	8	13	2020-01-01 00:28:00+00
15	20	14	2020-01-01 00:30:00+00
16	7	15	2020-01-01 00:32:00+00
17	15	16	2020-01-01 00:34:00+00
\.
COPY public.excepted (v) FROM stdin;
1
0
5
7
3
2
5
1
0
3
8
\.
COPY public.extended (count, sum) FROM stdin;
22	\N
\.
COPY public.failed (count) FROM stdin;
10
\.
COPY public.framed (id, lead, sum, count) FROM stdin;
0	8	0	1
1	1	5	1
2	7	6	2
5	3	13	3
3	2	6	1
6	4	11	4
8	0	14	5
9	6	7	6
4	5	8	2
10	1	13	3
16	\N	13	10
14	\N	15	3
17	\N	10	5
12	2	10	7
13	3	8	8
15	8	11	9
7	7	8	2
11	4	8	4
\.
COPY public.hopped (window_start, sum) FROM stdin;
2019-12-31 23:50:00+00	21
2020-01-01 00:00:00+00	40
2020-01-01 00:10:00+00	39
2020-01-01 00:20:00+00	38
2020-01-01 00:30:00+00	18
\.
COPY public.hopped_kinds (window_start, count) FROM stdin;
2019-12-31 23:50:00+00	5
2020-01-01 00:00:00+00	6
2020-01-01 00:10:00+00	6
2020-01-01 00:20:00+00	6
2020-01-01 00:30:00+00	3
\.
COPY public.joined (k, most, count) FROM stdin;
d	7	0
a	2	3
c	\N	6
b	4	11
\.
COPY public.kept (last_id, hll, quantiles, topk, countmin, ams, bloom, reservoir, exphist, wavelet) FROM stdin;
19	hll:AQECBABCEAjAIAQCAAhDMAwa9yMi	quantiles:AQIAoAYAAAAAAAAAAAAAAAAAACBAAAAAAAAAAAABFAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPA/AAAAAAAA8D8AAAAAAAAAQAAAAAAAAABAAAAAAAAACEAAAAAAAAAIQAAAAAAAABBAAAAAAAAAEEAAAAAAAAAUQAAAAAAAABRAAAAAAAAAFEAAAAAAAAAYQAAAAAAAABhAAAAAAAAAHEAAAAAAAAAcQAAAAAAAACBAAAAAAAAAIEAXIrCU	topk:AQME/Knx0k1iUD8UA0Jtb9fXLApcCwADImIiVzrggeEbmo4DAAMiYSJGVxjJDFQXxAYAAyJjIrVRkrQ=	countmin:AQQEAAAAAAAA4D8AAAAAAADgPxQDAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABEAAAAAAAAAAAAAAAAAAAARsBtx	ams:AQUEAAAAAAAA4D8AAAAAAADgPxQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD9/////////wAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACwAAAAAAAAD6/////////wAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAP6ExmI=	bloom:AQYCMnsUrkfheoQ/BzwEgGigQrIAQYIIAwoCMBewYAQUgQTBeEBRSgIC5AYgUBAysZAAAogMAcCpYAIYABApCDJkDUAwrTCiILEe7W/5	reservoir:AQcAZBQyZ8ZfhKDlYwEwATUBMQE2ATIBNwEzATgBNAEwATUBMQE2ATIBNwEzATgBNAEwATV/d8kC	exphist:AQgAgI7OHJqZmZmZmbk/EBSAgKKd2MfJ9gIBAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBsZ7JaA==	wavelet:AQkAEBAAAAAAAAAAAAAAAAAAADRACAAAAAAAAAAwQAEAAAAAAAAAQAAAAAAAAADwPwAAAAAAAADwPwAAAAAAAAAAQAEAAAAAAADwPwEAAAAAAADwvwEAAAAAAAAAQKmipmA=
\.
COPY public.keyed (mood, moods, grid, spot, span, spans, query, words, size, label, count) FROM stdin;
wild	{wild,NULL}	[2:3][1:1]={{1},{2}}	(1,"a ""b""",wild)	[1,)	{[0,2),[8,9)}	'a' & !'b1'	'c':1 'd'	1	wild	1
calm	{calm,NULL}	[2:3][1:1]={{1},{2}}	(2,"a ""b""",calm)	[2,)	{[0,3),[8,9)}	'a' & !'b2'	'c':1 'd'	2	calm	1
calm	{calm,NULL}	[2:3][1:1]={{1},{2}}	(0,"a ""b""",calm)	[0,)	{[0,1),[8,9)}	'a' & !'b0'	'c':1 'd'	0	calm	2
\.
COPY public.last_of_key (k, id) FROM stdin;
a	0
a	7
c	11
a	14
b	15
b	16
c	17
c	18
b	19
\.
COPY public.last_rows (id) FROM stdin;
12
13
14
15
16
18
19
20
\.
COPY public.last_things (id, mood, moods, grid, spot, span, spans, query, words, size, area, label) FROM stdin;
1	wild	{wild,NULL}	[2:3][1:1]={{1},{2}}	(1,"a ""b""",wild)	[1,)	{[0,2),[8,9)}	'a' & !'b1'	'c':1 'd'	1	(0,1),(0,1)	wild
2	calm	{calm,NULL}	[2:3][1:1]={{1},{2}}	(2,"a ""b""",calm)	[2,)	{[0,3),[8,9)}	'a' & !'b2'	'c':1 'd'	2	(0,2),(0,2)	calm
3	calm	{calm,NULL}	[2:3][1:1]={{1},{2}}	(0,"a ""b""",calm)	[0,)	{[0,1),[8,9)}	'a' & !'b0'	'c':1 'd'	0	(0,0),(0,0)	calm
\.
COPY public.layered (sum, max) FROM stdin;
77	11
\.
COPY public.limits (k, most) FROM stdin;
d	7
b	4
a	6
\.
COPY public.listings (k, sector) FROM stdin;
a	metal
b	metal
c	grain
\.
COPY public.looked_up (sector, sum) FROM stdin;
grain	21
metal	64
\.
COPY public.matched (k, began, ended) FROM stdin;
b	1	5
b	2	6
b	5	8
b	6	9
c	3	10
c	4	11
b	8	12
b	9	13
a	0	14
b	12	15
b	13	16
c	10	17
\.
COPY public.ordered (k, most, median) FROM stdin;
\N	8	6
a	8	6
b	6	5
c	4	4
\.
COPY public.orders_a (id, k, v) FROM stdin;
7	a	8
3	a	6
8	a	4
13	a	2
18	a	0
\.
COPY public.orders_rest (id, k, v) FROM stdin;
2	b	1
12	b	6
17	c	4
19	b	5
22	b	2
23	b	7
24	c	3
\.
COPY public.paired (id, quote) FROM stdin;
0	\N
1	2
2	5
3	\N
4	5
4	6
6	6
7	\N
17	7
9	9
8	10
10	10
10	11
12	11
6	8
23	12
15	\N
14	14
16	\N
18	\N
19	\N
20	\N
13	14
\.
COPY public.paused (sum) FROM stdin;
21
\.
COPY public.periodic (sum) FROM stdin;
68
\.
COPY public.punctual (window_start, count) FROM stdin;
2020-01-01 00:00:00+00	5
2020-01-01 00:10:00+00	5
2020-01-01 00:20:00+00	5
2020-01-01 00:30:00+00	3
\.
COPY public.ranged (k, floats, "least", total) FROM stdin;
b	2.25	3	9
a	4	0	16
c	1.75	7	7
\.
COPY public.rebuilt (sum) FROM stdin;
77
\.
COPY public.recent (id) FROM stdin;
13
14
15
16
18
19
20
\.
COPY public.records (pair, count, array_agg) FROM stdin;
(wild,wild)	1	{"(1,\\"'a' & !'b1'\\")"}
(calm,calm)	2	{"(0,\\"'a' & !'b0'\\")","(2,\\"'a' & !'b2'\\")","(3,\\"'a' & !'b0'\\")"}
\.
COPY public.reevaluated (id) FROM stdin;
17
18
19
\.
COPY public.remembered (doubled) FROM stdin;
2
12
6
16
8
4
14
\.
COPY public.repeated (sum, stream_seq, stream_time) FROM stdin;
0	1	2020-01-01 00:00:00+00
5	2	2020-01-01 00:02:00+00
6	3	2020-01-01 00:04:00+00
7	4	2020-01-01 00:06:00+00
8	5	2020-01-01 00:08:00+00
9	6	2020-01-01 00:10:00+00
10	7	2020-01-01 00:12:00+00
11	8	2020-01-01 00:14:00+00
12	9	2020-01-01 00:16:00+00
4	10	2020-01-01 00:18:00+00
5	11	2020-01-01 00:20:00+00
6	12	2020-01-01 00:22:00+00
7	13	2020-01-01 00:24:00+00
8	14	2020-01-01 00:26:00+00
9	15	2020-01-01 00:28:00+00
10	16	2020-01-01 00:30:00+00
11	17	2020-01-01 00:32:00+00
12	18	2020-01-01 00:34:00+00
\.
COPY public.resampled (sum) FROM stdin;
\.
COPY public.sampled (sum) FROM stdin;
86
\.
COPY public.seen (number, reader, id) FROM stdin;
1	batched	0
2	batched	1
3	batched	2
4	batched	3
5	batched	4
6	batched	6
7	batched	7
8	batched	8
9	batched	9
10	batched	10
11	each	0
12	each	1
13	each	2
14	each	3
15	each	4
16	each	6
17	each	7
18	each	8
19	each	9
20	each	10
21	batched	12
22	batched	13
23	batched	14
24	batched	15
25	batched	16
26	batched	17
27	each	12
28	each	13
29	each	14
30	each	15
31	each	16
32	each	17
33	each	18
34	each	19
35	each	20
36	each	21
37	each	22
38	each	23
39	consumer	0
40	consumer	1
41	consumer	2
42	consumer	3
43	consumer	4
44	consumer	6
45	consumer	7
\.
COPY public.sent_quotes (id, ts, k, v) FROM stdin;
0	2020-01-01 00:00:00+00	a	0
1	2020-01-01 00:02:00+00	b	5
2	2020-01-01 00:04:00+00	b	1
3	2020-01-01 00:06:00+00	c	6
4	2020-01-01 00:08:00+00	c	2
5	2020-01-01 00:10:00+00	b	7
6	2020-01-01 00:12:00+00	b	3
7	2020-01-01 00:14:00+00	a	8
8	2020-01-01 00:16:00+00	b	4
9	2020-01-01 00:18:00+00	b	0
10	2020-01-01 00:20:00+00	c	5
11	2020-01-01 00:22:00+00	c	1
12	2020-01-01 00:24:00+00	b	6
13	2020-01-01 00:26:00+00	b	2
14	2020-01-01 00:28:00+00	a	7
15	2020-01-01 00:30:00+00	b	3
16	2020-01-01 00:32:00+00	b	8
17	2020-01-01 00:34:00+00	c	4
18	2020-01-01 00:36:00+00	c	0
19	2020-01-01 00:38:00+00	b	5
20	2020-01-01 00:40:00+00	b	1
21	2020-01-01 00:42:00+00	a	6
22	2020-01-01 00:44:00+00	b	2
23	2020-01-01 00:46:00+00	b	7
24	2020-01-01 00:48:00+00	c	3
\.
COPY public.sent_readings (id, k, v) FROM stdin;
0	a	0
1	b	5
2	b	1
3	c	6
4	c	2
5	b	7
6	b	3
7	a	8
8	b	4
9	b	0
10	c	5
11	c	1
12	b	6
13	b	2
14	a	7
15	b	3
16	b	8
17	c	4
18	c	0
19	b	5
20	b	1
21	a	6
22	b	2
23	b	7
24	c	3
\.
COPY public.sent_scalars (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab, ac, ad, ae, af) FROM stdin;
t	b	3	4	5	6	7.5	8.5	$9.00	2020-01-10	11:00:00	2020-01-12 00:00:00	2020-01-13 00:00:00+00	0/E	15 days	16:00:00+01	7694f4a6-6316-e53c-8cdd-9d9954bd611d	(1,8)	00:00:00:00:00:19	00:00:00:ff:fe:00:00:20	éééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé	v	w  	\\x78	2.50	[26]	{"a": 27}	10.0.0.28	10.29.0.0/16	10	101	\N
\.
COPY public.sent_things (id, mood, moods, grid, spot, span, spans, query, words, size, area, label) FROM stdin;
0	calm	{calm,NULL}	[2:3][1:1]={{1},{2}}	(0,"a ""b""",calm)	[0,)	{[0,1),[8,9)}	'a' & !'b0'	'c':1 'd'	0	(0,0),(0,0)	calm
1	wild	{wild,NULL}	[2:3][1:1]={{1},{2}}	(1,"a ""b""",wild)	[1,)	{[0,2),[8,9)}	'a' & !'b1'	'c':1 'd'	1	(0,1),(0,1)	wild
2	calm	{calm,NULL}	[2:3][1:1]={{1},{2}}	(2,"a ""b""",calm)	[2,)	{[0,3),[8,9)}	'a' & !'b2'	'c':1 'd'	2	(0,2),(0,2)	calm
3	calm	{calm,NULL}	[2:3][1:1]={{1},{2}}	(0,"a ""b""",calm)	[0,)	{[0,1),[8,9)}	'a' & !'b0'	'c':1 'd'	0	(0,0),(0,0)	calm
4	wild	{wild,NULL}	[2:3][1:1]={{1},{2}}	(1,"a ""b""",wild)	[1,)	{[0,2),[8,9)}	'a' & !'b1'	'c':1 'd'	1	(0,1),(0,1)	wild
\.
COPY public.sent_trades (id, ts, k, v, fee) FROM stdin;
0	2020-01-01 00:00:00+00	a	0	7
1	2020-01-01 00:02:00+00	b	7	7
2	2020-01-01 00:04:00+00	b	4	7
3	2020-01-01 00:06:00+00	a	1	7
4	2020-01-01 00:08:00+00	b	8	7
6	2020-01-01 00:10:00+00	b	3	7
7	2020-01-01 00:12:00+00	c	0	7
8	2020-01-01 00:14:00+00	c	7	7
9	2020-01-01 00:16:00+00	b	4	7
10	2020-01-01 00:18:00+00	c	1	7
12	2020-01-01 00:20:00+00	c	6	9
13	2020-01-01 00:22:00+00	a	3	9
14	2020-01-01 00:24:00+00	a	0	9
15	2020-01-01 00:26:00+00	c	7	9
16	2020-01-01 00:28:00+00	a	4	9
17	2020-01-01 00:09:00+00	a	1	9
18	2020-01-01 00:30:00+00	a	9	9
19	2020-01-01 00:32:00+00	b	6	9
20	2020-01-01 00:34:00+00	b	3	9
21	2020-01-01 00:36:00+00	a	0	9
22	2020-01-01 00:38:00+00	b	7	9
23	2020-01-01 00:19:00+00	b	4	9
24	2020-01-01 00:40:00+00	b	2	9
25	2020-01-01 00:42:00+00	c	9	9
26	2020-01-01 00:44:00+00	c	6	9
27	2020-01-01 00:46:00+00	b	3	9
28	2020-01-01 00:48:00+00	c	0	9
29	2020-01-01 00:29:00+00	c	7	9
\.
COPY public.session_rows (id, window_end) FROM stdin;
0	2020-01-01 00:07:00+00
3	2020-01-01 00:15:00+00
4	2020-01-01 00:15:00+00
7	2020-01-01 00:21:00+00
10	2020-01-01 00:29:00+00
11	2020-01-01 00:29:00+00
14	2020-01-01 00:35:00+00
1	2020-01-01 00:39:00+00
2	2020-01-01 00:39:00+00
5	2020-01-01 00:39:00+00
6	2020-01-01 00:39:00+00
8	2020-01-01 00:39:00+00
9	2020-01-01 00:39:00+00
12	2020-01-01 00:39:00+00
13	2020-01-01 00:39:00+00
15	2020-01-01 00:39:00+00
16	2020-01-01 00:39:00+00
17	2020-01-01 00:41:00+00
\.
COPY public.sessions (k, window_start, window_end, sum) FROM stdin;
a	2020-01-01 00:00:00+00	2020-01-01 00:16:00+00	2
b	2020-01-01 00:02:00+00	2020-01-01 00:26:00+00	30
c	2020-01-01 00:12:00+00	2020-01-01 00:33:00+00	21
a	2020-01-01 00:22:00+00	2020-01-01 00:37:00+00	16
b	2020-01-01 00:32:00+00	2020-01-01 00:41:00+00	9
\.
COPY public.shares (id, sum) FROM stdin;
0	15
7	15
14	15
1	44
2	44
5	44
6	44
8	44
9	44
12	44
13	44
15	44
16	44
19	44
3	18
4	18
10	18
11	18
17	18
18	18
\.
COPY public.sketched (hll, quantiles, topk, countmin, ams, bloom, reservoir, exphist, wavelet) FROM stdin;
hll:AQECBABCEAjAIAQCAAhDMAwa9yMi	quantiles:AQIAoAYAAAAAAAAAAAAAAAAAACBAAAAAAAAAAAABFAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPA/AAAAAAAA8D8AAAAAAAAAQAAAAAAAAABAAAAAAAAACEAAAAAAAAAIQAAAAAAAABBAAAAAAAAAEEAAAAAAAAAUQAAAAAAAABRAAAAAAAAAFEAAAAAAAAAYQAAAAAAAABhAAAAAAAAAHEAAAAAAAAAcQAAAAAAAACBAAAAAAAAAIEAXIrCU	topk:AQME/Knx0k1iUD8UA0Jtb9fXLApcCwADImIiVzrggeEbmo4DAAMiYSJGVxjJDFQXxAYAAyJjIrVRkrQ=	countmin:AQQEAAAAAAAA4D8AAAAAAADgPxQDAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABEAAAAAAAAAAAAAAAAAAAARsBtx	ams:AQUEAAAAAAAA4D8AAAAAAADgPxQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD9/////////wAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACwAAAAAAAAD6/////////wAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAP6ExmI=	bloom:AQYCMnsUrkfheoQ/BzwEgGigQrIAQYIIAwoCMBewYAQUgQTBeEBRSgIC5AYgUBAysZAAAogMAcCpYAIYABApCDJkDUAwrTCiILEe7W/5	reservoir:AQcAZBQyZ8ZfhKDlYwEwATUBMQE2ATIBNwEzATgBNAEwATUBMQE2ATIBNwEzATgBNAEwATV/d8kC	exphist:AQgAgI7OHJqZmZmZmbk/EBSAgKKd2MfJ9gIBAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBwIQ9AQHAhD0BAcCEPQEBsZ7JaA==	wavelet:AQkAEBAAAAAAAAAAAAAAAAAAADRACAAAAAAAAAAwQAEAAAAAAAAAQAAAAAAAAADwPwAAAAAAAADwPwAAAAAAAAAAQAEAAAAAAADwPwEAAAAAAADwvwEAAAAAAAAAQKmipmA=
\.
COPY public.slid (k, sum, max) FROM stdin;
a	16	9
b	8	4
c	21	7
\.
COPY public.slid_rows (id) FROM stdin;
9
10
11
12
13
14
15
\.
COPY public.totals (k, n, ints, bigints, floats, numerics, most, kinds, spread, digest, ids, latest) FROM stdin;
a	3	15	5.0000000000000000	3.75	22.5	8	3	12.6666666666666667	58	{0,7,14}	7
b	11	44	4.0000000000000000	11	66.0	8	9	5.6363636363636364	188	{1,2,5,6,8,9,12,13,15,16,19}	5
c	6	18	3.0000000000000000	4.5	27.0	6	6	4.6666666666666667	487	{3,4,10,11,17,18}	0
\.
COPY public.unfilled (count) FROM stdin;
\.
COPY public.unmatched (id) FROM stdin;
7
3
14
8
17
18
13
\.
COPY stream_catalog.chained (trigger, era, xid) FROM stdin;
\.
COPY stream_catalog.consumer (source, key, step, name, owner, after, event, chunk, chunk_event, moved_at) FROM stdin;
3111448191097575957	-5808554674130653198	1	c	postgres	-infinity	7	7	5	2026-12-31 09:58:16.055978+00
\.
COPY stream_catalog.cut (source, arrival, era, high_time, clock, events, bytes, shed, data) FROM stdin;
544821648088643478	2026-12-31 09:58:15.846424+00	1798711095564104	-infinity	-infinity	0	6	0	\\x0106d80bb098a0cbbaba8303b098a0cbbaba830300ffffffffffffffffff010106
8166092207843829795	2026-12-31 09:58:15.846424+00	1798711095564104	2026-12-31 09:58:15.846424+00	-infinity	1	442	0	\\x0106d80bb098a0cbbaba8303b098a0cbbaba830300ffffffffffffffffff0103ba03
8939246150432990768	2026-12-31 09:58:15.846424+00	1798711095564104	-infinity	-infinity	0	6	0	\\x0106d80bb098a0cbbaba8303b098a0cbbaba830300ffffffffffffffffff010106
2977419018725322267	2026-12-31 09:58:15.932582+00	1798711095564104	2020-01-01 00:18:00+00	2020-01-01 00:15:00+00	10	230	0	\\x0106e80bccdaaacbbaba8303808093ecf0819f0280f8fb850880a4bac6f7819f0215e601
3111448191097575957	2026-12-31 09:58:15.932582+00	1798711095564104	2020-01-01 00:18:00+00	2020-01-01 00:15:00+00	10	234	0	\\x0106e80bccdaaacbbaba8303808093ecf0819f0280f8fb850880a4bac6f7819f0215ea01
4919084592191704505	2026-12-31 09:58:15.932582+00	1798711095564104	2026-12-31 09:58:15.932582+00	-infinity	2	310	0	\\x0106e80bccdaaacbbaba8303ccdaaacbbaba830300ffffffffffffffffff0105b602
1847484144028295295	2026-12-31 09:58:15.932582+00	0	2020-01-01 00:16:00+00	2020-01-01 00:15:00+00	6	95	0	\\x010602ccdaaacbbaba830380b8cbdef1819f0280888ba10680a4bac6f7819f020d5f
7984501092942095849	2026-12-31 09:58:15.932582+00	0	2020-01-01 00:10:00+00	2020-01-01 00:15:00+00	1	39	0	\\x010602ccdaaacbbaba83038098ada8f5819f020080a4bac6f7819f020327
2977419018725322267	2026-12-31 09:58:15.986444+00	1798711095564104	2020-01-01 00:28:00+00	2020-01-01 00:25:00+00	15	345	0	\\x0106820c98a4b1cbbaba830380b0c7e4f9819f0280e0e1c90380bcd482fc819f020b73
3111448191097575957	2026-12-31 09:58:15.986444+00	1798711095564104	2020-01-01 00:28:00+00	2020-01-01 00:25:00+00	16	398	0	\\x0106820c98a4b1cbbaba830380fc90eff4819f02809498bf0880bcd482fc819f020ca401
4919084592191704505	2026-12-31 09:58:15.986444+00	1798711095564104	2026-12-31 09:58:15.986444+00	-infinity	3	466	0	\\x0106820c98a4b1cbbaba830398a4b1cbbaba830300ffffffffffffffffff01039c01
1847484144028295295	2026-12-31 09:58:15.986444+00	0	2020-01-01 00:28:00+00	2020-01-01 00:25:00+00	10	162	0	\\x01060e98a4b1cbbaba830380b0c7e4f9819f0280e0e1c90380bcd482fc819f020943
7984501092942095849	2026-12-31 09:58:15.986444+00	0	2020-01-01 00:20:00+00	2020-01-01 00:25:00+00	2	78	0	\\x01060498a4b1cbbaba830380b0c7e4f9819f020080bcd482fc819f020327
2977419018725322267	2026-12-31 09:58:16.036788+00	1798711095564104	2020-01-01 00:38:00+00	2020-01-01 00:35:00+00	20	460	0	\\x01069a0ce8b6b7cbbaba830380c8e1a0fe819f0280e0e1c90380d4eebe80829f020b73
3111448191097575957	2026-12-31 09:58:16.036788+00	1798711095564104	2020-01-01 00:38:00+00	2020-01-01 00:35:00+00	22	562	0	\\x01069a0ce8b6b7cbbaba83038094ababf9819f02809498bf0880d4eebe80829f020ca401
4919084592191704505	2026-12-31 09:58:16.036788+00	1798711095564104	2026-12-31 09:58:16.036788+00	-infinity	4	620	0	\\x01069a0ce8b6b7cbbaba8303e8b6b7cbbaba830300ffffffffffffffffff01039a01
1847484144028295295	2026-12-31 09:58:16.036788+00	0	2020-01-01 00:38:00+00	2020-01-01 00:35:00+00	15	243	0	\\x010616e8b6b7cbbaba83038094ababf9819f02809498bf0880d4eebe80829f020a51
7984501092942095849	2026-12-31 09:58:16.036788+00	0	2020-01-01 00:30:00+00	2020-01-01 00:35:00+00	3	117	0	\\x010606e8b6b7cbbaba830380c8e1a0fe819f020080d4eebe80829f020327
889535888914931711	2026-12-31 09:58:16.036788+00	0	2026-12-31 09:58:16.036788+00	-infinity	20	292	0	\\x0106
2359596064024789171	2026-12-31 09:58:16.036788+00	0	2026-12-31 09:58:16.036788+00	-infinity	8	111	0	\\x0106
3665828002752128949	2026-12-31 09:58:16.036788+00	0	2026-12-31 09:58:16.036788+00	-infinity	20	305	0	\\x0106
6922182653671413453	2026-12-31 09:58:16.036793+00	0	2026-12-31 09:58:16.036793+00	-infinity	13	1391	0	\\x0106
\.
COPY stream_catalog.firing (trigger, step, started, after, event, chunk, chunk_event, calls, failed, stopped_at_resume, awaited, last_error) FROM stdin;
544821648088643479	3	t	2026-12-31 09:58:15.986444+00	16	1	10	2	0	\N	0	\N
8939246150432990769	4	t	2026-12-31 09:58:16.036788+00	22	1	16	22	0	\N	0	\N
\.
COPY stream_catalog.head (arrival, era, next_xid, running) FROM stdin;
2026-12-31 09:58:16.036793+00	1798711095564104	782	\\x0106
\.
COPY stream_catalog.input (view, source, column_id, column_name) FROM stdin;
6922182653671413453	889535888914931711	0	\N
6569755216143194389	3111448191097575957	0	\N
4181697061751174345	3665828002752128949	0	\N
4181697061751174345	3665828002752128949	1	k
4181697061751174345	3665828002752128949	2	v
969368958712144977	889535888914931711	0	\N
1834835419076643925	3111448191097575957	0	\N
5292222875935645371	3111448191097575957	0	\N
6014018905661605823	2977419018725322267	0	\N
5114941045410308313	889535888914931711	0	\N
5839799474968836447	3111448191097575957	0	\N
1605721090859815161	2977419018725322267	0	\N
2665304326995864451	3111448191097575957	0	\N
5414901328413760713	3111448191097575957	0	\N
6654123926376991023	3111448191097575957	0	\N
2935180663599367039	3111448191097575957	0	\N
6000379284632605615	3111448191097575957	0	\N
4789172754696984985	3111448191097575957	0	\N
3648920731493022035	2977419018725322267	0	\N
4018440810018808497	2977419018725322267	0	\N
1380404206060678523	3111448191097575957	0	\N
5103738245073247927	889535888914931711	0	\N
5103738245073247927	2359596064024789171	0	\N
5103738245073247927	2359596064024789171	1	k
5103738245073247927	2359596064024789171	2	most
1222186607483149229	2977419018725322267	0	\N
8552014462336716439	2359596064024789171	0	\N
8552014462336716439	2359596064024789171	1	k
8552014462336716439	2359596064024789171	2	most
8552014462336716439	3665828002752128949	0	\N
8552014462336716439	3665828002752128949	3	id
8552014462336716439	3665828002752128949	1	k
8552014462336716439	3665828002752128949	2	v
7564347840151086519	889535888914931711	0	\N
7564347840151086519	3665828002752128949	0	\N
7564347840151086519	3665828002752128949	2	v
8958617980560023725	889535888914931711	0	\N
8830740271357253931	2977419018725322267	0	\N
724751767362794051	3111448191097575957	0	\N
724751767362794051	2977419018725322267	0	\N
7778923457138028301	2977419018725322267	0	\N
2057680257764398265	2977419018725322267	0	\N
3348857851621811843	889535888914931711	0	\N
8624899513873431573	2977419018725322267	0	\N
8397630500880226951	3111448191097575957	0	\N
8210532745915642985	2977419018725322267	0	\N
2617592641779435833	2977419018725322267	0	\N
5492084622725452269	2977419018725322267	0	\N
1672964037211430991	2977419018725322267	0	\N
4710328069249285777	2359596064024789171	0	\N
4710328069249285777	2359596064024789171	1	k
4710328069249285777	2359596064024789171	2	most
8219359708118265245	6922182653671413453	0	\N
8219359708118265245	6922182653671413453	3	ints
8219359708118265245	6922182653671413453	2	n
7984501092942095849	2977419018725322267	0	\N
1847484144028295295	3111448191097575957	0	\N
65904937694128589	1847484144028295295	0	\N
9186798674248364233	4919084592191704505	0	\N
3437547000598887779	4919084592191704505	0	\N
7446182676211271801	4919084592191704505	0	\N
6043038180280714913	3111448191097575957	0	\N
1247742978708138985	3111448191097575957	0	\N
4295004082084930673	3111448191097575957	0	\N
6642916773348708709	889535888914931711	0	\N
6547598316718890299	2977419018725322267	0	\N
1364762519039571465	3111448191097575957	0	\N
1364762519039571465	2359596064024789171	0	\N
1364762519039571465	2359596064024789171	1	k
8335318054595889399	2977419018725322267	0	\N
\.
COPY stream_catalog.log (era, xid, source, chunk, commit_order, min_time, max_time, clock, events, sorted, shed, data) FROM stdin;
1798711095564104	748	8166092207843829795	6	0	\N	\N	\N	1	t	0	\\x0106200100020103020403050406050706080709080a090b0a0c0b0d0c0e0d0f0e100f1110121113121413151416151716181719181a191b1a1c1b1d1c1e1d1f1e2014f1020000008001620300040000000500000000000000060000000000f04000000000000021408403000000000000921c0000000c583809000000008003cfe43e020000e0daecf83e02000e0000000000000000000000000000000f0000000000000000403a690d000000f0f1ffff7694f4a66316e53c8cdd9d9954bd611d000000000000f03f0000000000002040000000000019000000fffe00002040020000c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a905760977202005780f0081020088130b5b32365d3301000020010000800b000010610000002000000000801b000f02200a00001c0f02100a1d00000d02000000800d03000000a0
1798711095564104	748	8939246150432990768	103	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	748	544821648088643478	105	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	756	2977419018725322267	0	0	2020-01-01 00:00:00+00	2020-01-01 00:08:00+00	2020-01-01 00:05:00+00	5	t	0	\\x0106040103020c031404031300000000000060c286073e0200056100000000130001000000006ee98d073e0200056205000000130002000000007c1095073e0200056201000000130003000000008a379c073e020005630600000013000400000000985ea3073e0200056302000000
1798711095564104	756	3111448191097575957	1	0	2020-01-01 00:00:00+00	2020-01-01 00:08:00+00	2020-01-01 00:05:00+00	5	t	0	\\x01060501030214030c041405031302000000000060c286073e0200056100000000130201000000006ee98d073e0200056207000000130202000000007c1095073e0200056204000000130203000000008a379c073e020005610100000013020400000000985ea3073e0200056208000000
1798711095564104	756	4919084592191704505	3	0	\N	\N	\N	1	t	0	\\x01060c0103028303800480058106820783088309830a030b830c837a0000000000000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270300000000140d6120226222830b63616c6d11011807008000ff1d7b5b302c31292c5b382c39297d192761272026202127623027152763273a3120276427000000001928302c30292c28302c30290b63616c6d
1798711095564104	756	2977419018725322267	6	0	2020-01-01 00:10:00+00	2020-01-01 00:18:00+00	2020-01-01 00:15:00+00	5	t	0	\\x0106040103020c0314040313000500000000a685aa073e020005620700000013000600000000b4acb1073e020005620300000013000700000000c2d3b8073e020005610800000013000800000000d0fabf073e020005620400000013000900000000de21c7073e0200056200000000
1798711095564104	756	3111448191097575957	7	0	2020-01-01 00:10:00+00	2020-01-01 00:18:00+00	2020-01-01 00:15:00+00	5	t	0	\\x01060501030214030c0414050313020600000000a685aa073e020005620300000013020700000000b4acb1073e020005630000000013020800000000c2d3b8073e020005630700000013020900000000d0fabf073e020005620400000013020a00000000de21c7073e0200056301000000
1798711095564104	756	4919084592191704505	9	28371200	\N	\N	\N	1	t	0	\\x01060c0103028303800480058106820783088309830a030b830c837c0000010000000b77696c6417010402830b77696c64ff21020404020203010000000302000000270301000000140d6120226222830b77696c641501180b0080010000ff1d7b5b302c32292c5b382c39297d192761272026202127623127152763273a3120276427010000001928302c31292c28302c31290b77696c64
0	1	1847484144028295295	0	0	2020-01-01 00:02:00+00	2020-01-01 00:16:00+00	2020-01-01 00:16:00+00	6	t	0	\\x0106020103020c0d0001000000006ee98d073e02000d0002000000007c1095073e02000d000400000000985ea3073e02000d000600000000a685aa073e02000d000800000000c2d3b8073e02000d000900000000d0fabf073e0200
0	1	7984501092942095849	0	0	2020-01-01 00:10:00+00	2020-01-01 00:10:00+00	2020-01-01 00:10:00+00	1	t	0	\\x010603010c0204030c1900001aff62073e0200050000000000000000a685aa073e0200
1798711095564104	769	2977419018725322267	0	0	2020-01-01 00:20:00+00	2020-01-01 00:28:00+00	2020-01-01 00:25:00+00	5	t	0	\\x0106040103020c0314040313000a00000000ec48ce073e020005630500000013000b00000000fa6fd5073e020005630100000013000c000000000897dc073e020005620600000013000d0000000016bee3073e020005620200000013000e0000000024e5ea073e0200056107000000
1798711095564104	769	3111448191097575957	1	0	2020-01-01 00:09:00+00	2020-01-01 00:28:00+00	2020-01-01 00:25:00+00	6	f	0	\\x0106050103030c04140503caf1e9690317000c00000000ec48ce073e02000563060000000900000017000d00000000fa6fd5073e02000561030000000900000017000e000000000897dc073e02000561000000000900000017000f0000000016bee3073e0200056307000000090000001700100000000024e5ea073e020005610400000009000000170011000000001ff2a6073e020005610100000009000000
1798711095564104	769	4919084592191704505	3	0	\N	\N	\N	1	t	0	\\x01060c0103028303800480058106820783088309830a030b830c837c0000020000000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270302000000140d6120226222830b63616c6d1501180b0080020000ff1d7b5b302c33292c5b382c39297d192761272026202127623227152763273a3120276427020000001928302c32292c28302c32290b63616c6d
0	7	1847484144028295295	0	0	2020-01-01 00:20:00+00	2020-01-01 00:28:00+00	2020-01-01 00:28:00+00	4	t	0	\\x0106020103020c0d000c00000000ec48ce073e02000d000d00000000fa6fd5073e02000d000f0000000016bee3073e02000d00100000000024e5ea073e0200
0	2	7984501092942095849	0	0	2020-01-01 00:20:00+00	2020-01-01 00:20:00+00	2020-01-01 00:20:00+00	1	t	0	\\x010603010c0204030c19000060c286073e0200090000000000000000ec48ce073e0200
1798711095564104	781	2977419018725322267	0	0	2020-01-01 00:30:00+00	2020-01-01 00:38:00+00	2020-01-01 00:35:00+00	5	t	0	\\x0106040103020c0314040313000f00000000320cf2073e0200056203000000130010000000004033f9073e0200056208000000130011000000004e5a00083e0200056304000000130012000000005c8107083e0200056300000000130013000000006aa80e083e0200056205000000
1798711095564104	781	3111448191097575957	1	0	2020-01-01 00:19:00+00	2020-01-01 00:38:00+00	2020-01-01 00:35:00+00	6	f	0	\\x0106050103030c04140503caf1e9690317001200000000320cf2073e020005610900000009000000170013000000004033f9073e020005620600000009000000170014000000004e5a00083e020005620300000009000000170015000000005c8107083e020005610000000009000000170016000000006aa80e083e0200056207000000090000001700170000000065b5ca073e020005620400000009000000
1798711095564104	781	4919084592191704505	3	0	\N	\N	\N	1	t	0	\\x01060c0103028303800480058106820783088309830a030b830c837a0000030000000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270300000000140d6120226222830b63616c6d11011807008000ff1d7b5b302c31292c5b382c39297d192761272026202127623027152763273a3120276427000000001928302c30292c28302c30290b63616c6d
0	11	1847484144028295295	0	0	2020-01-01 00:19:00+00	2020-01-01 00:38:00+00	2020-01-01 00:38:00+00	5	f	0	\\x0106020103020c0d001200000000320cf2073e02000d0013000000004033f9073e02000d0014000000004e5a00083e02000d0016000000006aa80e083e02000d00170000000065b5ca073e0200
0	3	7984501092942095849	0	0	2020-01-01 00:30:00+00	2020-01-01 00:30:00+00	2020-01-01 00:30:00+00	1	t	0	\\x010603010c0204030c190000a685aa073e0200090000000000000000320cf2073e0200
1798711095564104	791	2977419018725322267	0	0	2020-01-01 00:40:00+00	2020-01-01 00:48:00+00	2020-01-01 00:45:00+00	5	t	0	\\x0106040103020c031404031300140000000078cf15083e02000562010000001300150000000086f61c083e020005610600000013001600000000941d24083e020005620200000013001700000000a2442b083e020005620700000013001800000000b06b32083e0200056303000000
1798711095564104	791	3111448191097575957	1	0	2020-01-01 00:29:00+00	2020-01-01 00:48:00+00	2020-01-01 00:45:00+00	6	f	0	\\x0106050103030c04140503caf1e969031700180000000078cf15083e0200056202000000090000001700190000000086f61c083e02000563090000000900000017001a00000000941d24083e02000563060000000900000017001b00000000a2442b083e02000562030000000900000017001c00000000b06b32083e02000563000000000900000017001d00000000ab78ee073e020005630700000009000000
1798711095564104	791	889535888914931711	2	0	\N	\N	\N	5	t	0	\\x0106030103021403030b00140000000562010000000b00150000000561060000000b00160000000562020000000b00170000000562070000000b0018000000056303000000
1798711095564104	791	4919084592191704505	3	0	\N	\N	\N	1	t	0	\\x01060c0103028303800480058106820783088309830a030b830c837c0000040000000b77696c6417010402830b77696c64ff21020404020203010000000302000000270301000000140d6120226222830b77696c641501180b0080010000ff1d7b5b302c32292c5b382c39297d192761272026202127623127152763273a3120276427010000001928302c31292c28302c31290b77696c64
1798711095564104	791	3665828002752128949	4	0	\N	\N	\N	6	t	0	\\x01060401140203030300010c0005620200000016000000020c0005620700000017000000020c0005630300000018000000020c0005630000000012000000030c0005610000000012000000020c000561070000000e00000003
1798711095564104	791	2359596064024789171	5	28609672	\N	\N	\N	2	t	0	\\x010603011402030001080005610200000001080005610600000000
1798711095564104	792	2	1	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	792	2	2	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	792	4295004082084930672	0	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	792	6547598316718890298	3	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	792	2	4	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	792	1364762519039571464	5	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	792	2	6	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	792	8335318054595889398	7	0	\N	\N	\N	0	t	0	\\x0106
1798711095564104	792	2	8	28897416	\N	\N	\N	0	t	0	\\x0106
\.
COPY stream_catalog.progress (view, step, filled, "position", clock, begun, horizons, due, wanted, marks, sequence, rejects, late, failed, state_bytes, counters, behind, stopped_at_resume, waiting_for, last_error) FROM stdin;
3348857851621811843	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,20,-9223372036854775808,0,0,0,0,0,0,0}	0	0	0	0	317776	{20,165920,20,10240,20,8192,64,102400,64,10240,64,20784}	f	\N	\N	\N
969368958712144977	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,20,-9223372036854775808,0,0,0,0,0,0,0}	0	0	0	0	1006984	{20,165920,20,289792,7,494648,7,10240,7,46384}	f	\N	\N	\N
6642916773348708709	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,20,-9223372036854775808,0,0,0,0,0,0,0}	0	0	0	0	197968	{20,124960,20,9216,7,35840,7,9216,7,18736}	f	\N	\N	\N
8958617980560023725	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,20,-9223372036854775808,0,0,0,0,0,0,0}	0	0	0	0	185680	{20,133152,20,9216,3,24576,3,18736}	f	\N	\N	\N
4181697061751174345	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{}	0	0	0	0	374120	{20,40960,11,92160,11,10240,22,66560,10,135224,10,10240,10,18736}	f	\N	\N	\N
4710328069249285777	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{}	11	0	0	0	98480	{11,40960,11,10240,11,35840,11,11440}	f	\N	\N	\N
5103738245073247927	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036793+00	t	{852026296036794,9223372036854775807}	infinity	infinity	{0,20,-9223372036854775808,852026296036793,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	512312	{20,116352,20,10240,20,8192,11,40960,11,10240,69,122192,69,92160,18,83000,18,10240,18,18736}	f	\N	\N	\N
5114941045410308313	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036793+00	t	{852026296036794}	infinity	infinity	{0,20,-9223372036854775808,852026296036793,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	193528	{25,126664,25,10240,25,37888,25,18736}	f	\N	\N	\N
6922182653671413453	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,20,-9223372036854775808,0,0,0,0,0,0,0}	0	0	0	0	899104	{20,132736,20,288768,13,437360,13,10240,13,30000}	f	\N	\N	\N
7564347840151086519	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807,9223372036854775807}	infinity	infinity	{0,20,-9223372036854775808,0,0,0,0,0,0,0}	0	0	0	0	220080	{20,99968,20,9216,20,5120,1,19456,21,1024,20,24576,20,9216,11,21504,11,9216,11,20784}	f	\N	\N	\N
8552014462336716439	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807,9223372036854775807}	infinity	infinity	{}	0	0	0	0	520832	{20,73728,11,92160,9,52224,9,92160,11,40960,11,10240,11,10240,9,101712,9,9216,9,19456,9,18736}	f	\N	\N	\N
8219359708118265245	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036793+00	t	{9223372036854775807}	infinity	infinity	{}	0	0	0	0	158000	{13,40960,13,10240,7,77824,7,10240,7,18736}	f	\N	\N	\N
1247742978708138985	3	t	2026-12-31 09:58:15.932587+00	2026-12-31 09:58:15.932582+00	t	{9223372036854775807}	infinity	infinity	{0,10,631152900000000,0,0,0,0,0,0,0}	0	0	0	0	203568	{10,130560,10,9216,3,35840,3,9216,3,18736}	t	0	\N	new row for relation "failed" violates check constraint "few"
6043038180280714913	4	t	2026-12-31 09:58:15.986449+00	2020-01-01 00:25:00+00	t	{631152600000001}	infinity	2020-01-01 00:26:00+00	{0,16,631153500000000,631153500000000,9223372036854775807,631152600000000,9223372036854775807,-9223372036854775808,-1,0}	0	0	0	0	172976	{21,99968,21,9216,5,35840,5,9216,5,18736}	t	\N	\N	\N
724751767362794051	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001,631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0,0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	499488	{20,132736,20,10240,18,132736,18,10240,43,118000,43,10240,29,50176,29,35120}	f	\N	\N	\N
6569755216143194389	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631153200000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,631153200000000,9223372036854775807,-9223372036854775808,-1,0}	0	0	0	0	351208	{33,116352,33,92160,15,112696,15,10240,15,19760}	f	\N	\N	\N
1222186607483149229	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,631154040000000,0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,631154040000000}	0	0	0	0	500608	{18,116352,18,92160,18,8192,18,116352,18,10240,18,8192,6,122192,6,10240,6,16688}	f	\N	\N	\N
1380404206060678523	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,22,631154100000000,0,0,0,0,0,0,0}	0	0	0	0	339696	{22,178624,22,10240,22,53248,8,68608,8,10240,8,18736}	f	\N	\N	\N
1605721090859815161	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036793+00	t	{-9223372036854775808}	2126-12-07 09:58:15.932582+00	infinity	{0,20,631154100000000,852026296036793,9223372036854775807,-2301573703963207,9223372036854775807,-9223372036854775808,-1,0}	0	0	0	0	164784	{20,91776,20,9216,7,35840,7,9216,7,18736}	f	\N	\N	\N
1672964037211430991	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631153920000000}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,631153920000000,15,-9223372036854775808,-1,0}	18	0	0	0	187192	{34,99976,34,9216,35,35840,35,9216,18,22528,18,10416}	f	\N	\N	\N
1834835419076643925	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,631154040000000,-1,631153800000000}	0	0	0	0	269288	{20,116352,20,10240,13,113720,13,10240,13,18736}	f	\N	\N	\N
1847484144028295295	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,22,631154100000000,0,0,0,0,0,0,0}	0	0	0	0	196224	{15,132736,15,59392,15,4096}	f	\N	\N	\N
2057680257764398265	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	582384	{18,223680,18,10240,18,94208,28,146432,28,10240,28,73728,28,23856}	f	\N	\N	\N
2617592641779435833	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	16	2	0	2	223032	{36,116360,32,59392,32,35840,16,11440}	f	\N	\N	\N
2665304326995864451	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,631154040000000}	0	0	0	0	233448	{22,99968,22,9216,17,89144,17,10240,17,24880}	f	\N	\N	\N
2935180663599367039	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,631154040000000}	0	2	2	0	210920	{18,91776,18,9216,8,80952,8,10240,8,18736}	f	\N	\N	\N
3648920731493022035	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	299952	{18,132736,18,10240,40,81920,40,10240,40,41984,40,22832}	f	\N	\N	\N
4018440810018808497	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	213936	{18,99968,10,50176,7,35840,7,9216,7,18736}	f	\N	\N	\N
4295004082084930673	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,22,631154100000000,0,0,0,0,0,0,0}	0	0	0	0	227056	{22,154048,22,9216,7,35840,7,9216,7,18736}	f	\N	\N	\N
4789172754696984985	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	295856	{20,132736,20,10240,17,108544,17,10240,17,34096}	f	\N	\N	\N
5292222875935645371	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631153200000000}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,631153200000000,9,-9223372036854775808,-1,0}	0	0	0	0	149432	{32,99976,32,9216,28,21504,28,18736}	f	\N	\N	\N
5414901328413760713	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,631154040000000}	0	0	0	0	239592	{40,99968,40,9216,9,95288,9,10240,9,24880}	f	\N	\N	\N
5492084622725452269	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631153200000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,631153200000000,9223372036854775807,-9223372036854775808,-1,0}	11	0	0	0	139056	{29,99968,29,9216,29,19456,11,10416}	f	\N	\N	\N
5839799474968836447	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:38:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	164784	{11,91776,11,9216,7,35840,7,9216,7,18736}	f	\N	\N	\N
6000379284632605615	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,631154040000000}	0	0	0	0	268264	{20,99968,20,9216,12,85048,12,10240,12,6144,11,38912,11,18736}	f	\N	\N	\N
6014018905661605823	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631153080000000}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631153800000000,15,631153080000000,8,631154100000000,9223372036854775807,2}	0	0	0	0	147384	{25,99976,25,9216,23,19456,23,18736}	f	\N	\N	\N
6547598316718890299	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,20,631154100000000,0,0,0,0,0,0,0}	0	0	0	0	172976	{20,99968,20,9216,7,35840,7,9216,7,18736}	f	\N	\N	\N
6654123926376991023	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,631154040000000}	0	0	0	0	210920	{20,91776,20,9216,5,80952,5,10240,5,18736}	f	\N	\N	\N
7778923457138028301	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0,0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	404016	{18,132736,18,10240,18,132736,18,10240,18,91136,18,10240,18,16688}	f	\N	\N	\N
7984501092942095849	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,631154040000000}	0	0	0	0	210616	{36,99968,36,9216,3,87096,3,10240,3,4096}	f	\N	\N	\N
8210532745915642985	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	193456	{18,99968,18,9216,23,35840,23,9216,17,20480,17,18736}	f	\N	\N	\N
8397630500880226951	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,22,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	220080	{20,116352,20,10240,33,44032,33,9216,27,21504,27,18736}	f	\N	\N	\N
8624899513873431573	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631154100000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	423024	{18,223680,18,10240,12,162176,12,10240,12,16688}	f	\N	\N	\N
8830740271357253931	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631153200000001}	infinity	2020-01-01 00:36:00+00	{0,20,631154100000000,631154100000000,9223372036854775807,631153200000000,9223372036854775807,-9223372036854775808,-1,0}	0	0	0	0	204808	{29,99968,29,66648,15,19456,15,18736}	f	\N	\N	\N
65904937694128589	4	t	2026-12-31 09:58:16.036793+00	2020-01-01 00:35:00+00	t	{631153200000001}	infinity	2020-01-01 00:37:00+00	{0,15,631154100000000,631154100000000,9223372036854775807,631153200000000,9223372036854775807,-9223372036854775808,-1,0}	0	0	0	0	147376	{22,99968,22,9216,20,19456,20,18736}	f	\N	\N	\N
3437547000598887779	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036793+00	t	{852026296036794}	infinity	infinity	{0,4,-9223372036854775808,852026296036793,9223372036854775807,-9223372036854775808,-1,-9223372036854775808,-1,0}	0	0	0	0	450552	{5,253640,5,10240,5,156672,5,30000}	f	\N	\N	\N
9186798674248364233	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,4,-9223372036854775808,0,0,0,0,0,0,0}	0	0	0	0	638760	{4,371136,4,10240,5,217144,5,10240,5,30000}	f	\N	\N	\N
7446182676211271801	4	t	2026-12-31 09:58:16.036793+00	2026-12-31 09:58:16.036788+00	t	{9223372036854775807}	infinity	infinity	{0,4,-9223372036854775808,0,0,0,0,0,0,0}	0	0	0	0	942976	{4,305600,4,289792,4,92160,6,131128,6,105560,6,18736}	f	\N	\N	\N
\.
COPY stream_catalog.registry (id, kind, relation, definition, appends, paused, resumes) FROM stdin;
3111448191097575957	s	public.trades	\N	f	f	0
2977419018725322267	s	public.quotes	\N	f	f	0
889535888914931711	s	public.readings	\N	f	f	0
4919084592191704505	s	public.things	\N	f	f	0
8166092207843829795	s	public.scalars	\N	f	f	0
6922182653671413453	v	public.totals	public."totals$query"	f	f	0
6569755216143194389	v	public.ranged	public."ranged$query"	f	f	0
4181697061751174345	v	public.ordered	public."ordered$query"	f	f	0
3665828002752128949	t	public.orders	\N	f	f	0
969368958712144977	v	public.sketched	public."sketched$query"	f	f	0
1834835419076643925	v	public.slid	public."slid$query"	f	f	0
5292222875935645371	v	public.last_rows	public."last_rows$query"	f	f	0
6014018905661605823	v	public.slid_rows	public."slid_rows$query"	f	f	0
5114941045410308313	v	public.last_of_key	public."last_of_key$query"	f	f	0
5839799474968836447	v	public.bounded	public."bounded$query"	f	f	0
1605721090859815161	v	public.arrived	public."arrived$query"	f	f	0
2665304326995864451	v	public.hopped	public."hopped$query"	f	f	0
5414901328413760713	v	public.hopped_kinds	public."hopped_kinds$query"	f	f	0
6654123926376991023	v	public.daily	public."daily$query"	f	f	0
2935180663599367039	v	public.punctual	public."punctual$query"	f	f	0
6000379284632605615	v	public.best_windows	public."best_windows$query"	f	f	0
4789172754696984985	v	public.sessions	public."sessions$query"	f	f	0
3648920731493022035	v	public.session_rows	public."session_rows$query"	f	f	0
4018440810018808497	v	public.sampled	public."sampled$query"	f	f	0
1380404206060678523	v	public.looked_up	public."looked_up$query"	f	f	0
5103738245073247927	v	public.joined	public."joined$query"	f	f	0
2359596064024789171	t	public.limits	\N	f	f	0
1222186607483149229	v	public.cowindowed	public."cowindowed$query"	f	f	0
8552014462336716439	v	public.unmatched	public."unmatched$query"	f	f	0
7564347840151086519	v	public.excepted	public."excepted$query"	f	f	0
8958617980560023725	v	public.reevaluated	public."reevaluated$query"	f	f	0
8830740271357253931	v	public.remembered	public."remembered$query"	f	f	0
724751767362794051	v	public.paired	public."paired$query"	f	f	0
7778923457138028301	v	public.as_of	public."as_of$query"	f	f	0
2057680257764398265	v	public.framed	public."framed$query"	f	f	0
3348857851621811843	v	public.shares	public."shares$query"	f	f	0
8624899513873431573	v	public.matched	public."matched$query"	f	f	0
8397630500880226951	v	public.recent	public."recent$query"	f	f	0
8210532745915642985	v	public.periodic	public."periodic$query"	f	f	0
2617592641779435833	v	public.entered	public."entered$query"	t	f	0
5492084622725452269	v	public.departed	public."departed$query"	t	f	0
1672964037211430991	v	public.repeated	public."repeated$query"	t	f	0
4710328069249285777	v	public.changed	public."changed$query"	t	f	0
8219359708118265245	v	public.layered	public."layered$query"	f	f	0
7984501092942095849	s	public.closed	public."closed$query"	t	f	0
1847484144028295295	s	public.large	public."large$query"	t	f	0
65904937694128589	v	public.downstream	public."downstream$query"	f	f	0
9186798674248364233	v	public.keyed	public."keyed$query"	f	f	0
3437547000598887779	v	public.last_things	public."last_things$query"	f	f	0
7446182676211271801	v	public.records	public."records$query"	f	f	0
1247742978708138985	v	public.failed	public."failed$query"	f	f	0
6043038180280714913	v	public.paused	public."paused$query"	f	t	0
4295004082084930673	v	public.extended	public."extended$query"	f	f	1
6642916773348708709	v	public.begun_late	public."begun_late$query"	f	f	1
6547598316718890299	v	public.rebuilt	public."rebuilt$query"	f	f	1
1364762519039571465	v	public.unfilled	public."unfilled$query"	f	f	0
8335318054595889399	v	public.resampled	public."resampled$query"	f	f	0
\.
COPY stream_catalog.reject (view, number, rejected_at, reason, event, sqlstate, message) FROM stdin;
2617592641779435833	1	2026-12-31 09:58:15.945575+00	error	{"k": "a", "v": 0, "id": 0, "ts": "2020-01-01T00:00:00+00:00"}	22012	division by zero
2617592641779435833	2	2026-12-31 09:58:16.022633+00	error	{"k": "b", "v": 0, "id": 9, "ts": "2020-01-01T00:18:00+00:00"}	22012	division by zero
2935180663599367039	1	2026-12-31 09:58:16.02276+00	late	{"k": "a", "v": 1, "id": 17, "ts": "2020-01-01T00:09:00+00:00", "fee": 9}	\N	no window takes the event at clock 2020-01-01 00:15:00+00
2935180663599367039	2	2026-12-31 09:58:16.047089+00	late	{"k": "b", "v": 4, "id": 23, "ts": "2020-01-01T00:19:00+00:00", "fee": 9}	\N	no window takes the event at clock 2020-01-01 00:25:00+00
\.
COPY stream_catalog.replacement (view, transfer, sealed, mixed, old_columns, stale_from, "position", at_mark, kept_through, bound_column, bound_limit, sources) FROM stdin;
4295004082084930673	r	-infinity	f	0	0	-infinity	f	-infinity	0	2000-01-01 00:00:00+00	{3111448191097575957,0}
6642916773348708709	c	-infinity	f	1	3	-infinity	f	-infinity	0	2000-01-01 00:00:00+00	{889535888914931711,0}
6547598316718890299	r	-infinity	f	0	0	-infinity	f	-infinity	0	2000-01-01 00:00:00+00	{2977419018725322267,0}
\.
COPY stream_catalog.state (view, operator, section, chunk, data) FROM stdin;
969368958712144977	30000	infinity	0	\\x0106010009070007000700070007000700070007000700
6642916773348708709	30000	infinity	0	\\x01060100010100
1247742978708138985	30000	infinity	0	\\x01060100010100
4018440810018808497	30000	infinity	0	\\x0106010001020000
4295004082084930673	30000	infinity	0	\\x01060100010100
5839799474968836447	30000	infinity	0	\\x01060100010100
6547598316718890299	30000	infinity	0	\\x0106010001020000
8210532745915642985	30000	infinity	0	\\x0106010001020000
969368958712144977	30000	infinity	1	\\x0106011409070717250101020400421004c0100000000002300c070717e1010200a006000000000000000000000000000020400000000000000000010a00000000000000000000000000000000000000000000f03f000000000000004000000000000008400000000000001040000000000000144000000000000018400000000000001c40000000000000204007071771010304fca9f1d24d62503f0a03426d6fd7d72c0a5c060003226222573ae081e11b9a8e020003226122465718c90c5417c40200032263220707178b010404000000000000e03f000000000000e03f0a02000000000000000000000000000000000000000000000000000000000000000800000000000000000000000000000007071760080000010504000000000000e03f000000000000e03f0a000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000feffffffffffffff00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000600000000000000feffffffffffffff00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000007071797010602327b14ae47e17a843f073c0080488042b2000180000008000017900000040004000040400a000224000050000081800002880c014020400200001020002204040000ad308020b107071745010700640ab5297207b28e2f17013001350131013601320137013301380134013007071795010800808ece1c9a9999999999b93f000a8080a29dd8c7c9f6020101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101070717ad0109001010000000000000000000000000000024400700000000000000204000000000000000f03f00000000000000f03f00000000000000f03f01000000000000f03f01000000000000f03f03000000000000f03f
3348857851621811843	30000	infinity	0	\\x0106010000000000000000000561010001000000050000000562010002000000010000000562010003000000060000000563010004000000020000000563010005000000070000000562010006000000030000000562010007000000080000000561010008000000040000000562010009000000000000000562
5103738245073247927	30000	infinity	0	\\x01060100056100000000010005620100000001000562020000000100056303000000010005630400000001000562050000000100056206000000010005610700000001000562080000000100056209000000
5114941045410308313	10000	infinity	0	\\x010601000000000000000000ccdaaacbbaba8303070000000000056101000300000000000000ccdaaacbbaba8303070003000000056301000400000000000000ccdaaacbbaba8303070004000000056301000600000000000000ccdaaacbbaba8303070006000000056201000700000000000000ccdaaacbbaba8303070007000000056101000800000000000000ccdaaacbbaba8303070008000000056201000900000000000000ccdaaacbbaba83030700090000000562
6642916773348708709	30000	infinity	1	\\x01060114010114
6922182653671413453	30008	infinity	0	\\x0106010005610000000002010005620500000002010005620100000002010005630600000002010005630200000002010005620700000002010005620300000002010005610800000002010005620400000002010005620000000002
6922182653671413453	30000	infinity	0	\\x010601000561040b01040204100304080000000000000000000000000000000404000000000000004005040102040b80800c00060108000000000000000104070717a30000000000000002000000010000000000000000000000000008000000010000000000000000000000000040000000000000000000000002000000000000000000000000000000000000000000000000070703110000000802ccdaaacbbaba8303000000000000000e00070000000707171701060700000008000000010005620c0b010c020c28030c14000000000000000000000000000000040c0000000000001440050c01020c0b80801e0006010700000000000000010c070717a30000000000000006000000010000000000000000000000000014000000010000000000000000000000000064000000000000000000000006000000000000000000000000000000000000000000000000070703eb0000000806ccdaaacbbaba83030200010000000002000200000000060005000000000200060000000004000800000000020009000000070717170106090000000000000001000563040b01040204100304080000000000000000000000000000000404000000000000004005040102040b80800c00060106000000000000000104070717a300000000000000020000000100000000000000000000000000080000000100000000000000000000000000280000000000000000000000020000000000000000000000000000000000000000000000000707031d0000000802ccdaaacbbaba8303060003000000000200040000000707171701060400000002000000
7564347840151086519	30000	infinity	0	\\x0106010000000000010005000000010001000000010006000000010002000000010007000000010003000000010008000000010004000000010000000000
8958617980560023725	30000	infinity	0	\\x01060100000000000202010001000000020401000200000002060100030000000208010004000000020a010005000000020c010006000000020e010007000000021001000800000002120100090000000214
724751767362794051	50000	infinity	0	\\x010601000561000002808093ecf0819f02000005610060c286073e02000000000080a8bcc3f3819f0200000561008a379c073e02000300000000000002808093ecf0819f02000005610060c286073e02000000000080889e8df7819f020000056100c2d3b8073e020007000000000100056200000480b8cbdef1819f0202000562006ee98d073e02000100000080f083d1f2819f0202000562007c1095073e02000200000080e0f4b5f4819f020200056200985ea3073e0200040000008098ada8f5819f020200056200a685aa073e0200060000000000000480b8cbdef1819f0200000562006ee98d073e02000100000080f083d1f2819f0202000562007c1095073e0200020000008098ada8f5819f020200056200a685aa073e02000500000080d0e59af6819f020200056200b4acb1073e020006000000000100056300000280d0e59af6819f020000056300b4acb1073e02000700000080889e8df7819f020000056300c2d3b8073e0200080000000000000280a8bcc3f3819f0200000563008a379c073e02000300000080e0f4b5f4819f020000056300985ea3073e02000400000000
1247742978708138985	30000	infinity	1	\\x01060114010114
1380404206060678523	40000	infinity	0	\\x010601000d6d6574616c0e01020e3601000d677261696e0601020610
1672964037211430991	50000	infinity	0	\\x010601000b000000000000000210
1834835419076643925	30001	infinity	0	\\x01060100007c1095073e02000561010202020200060100000000000000000100007c1095073e0200056202020202020e06010700000000000000010000985ea3073e0200056203020202020806010400000000000000010000985ea3073e0200056104020202020206010100000000000000010000b4acb1073e0200056205040202041606010800000000000000010000d0fabf073e0200056306040202040e06010700000000000000
2057680257764398265	40000	infinity	0	\\x010601000561000002808093ecf0819f020020000000000060c286073e0200056100000000000000000000000000000000010000000000000080889e8df7819f0200200700000000c2d3b8073e02000561080000000800000008000000000000000200000000000000000000000000020002040100056201000380f083d1f2819f02002002000000007c1095073e020005620100000001000000060000000000000002000000000000008098ada8f5819f0200200500000000a685aa073e0200056207000000070000000d00000000000000030000000000000080d0e59af6819f0200200600000000b4acb1073e0200056203000000030000000b000000000000000400000000000000000000000001040004080100056300000280a8bcc3f3819f02002003000000008a379c073e0200056306000000060000000600000000000000010000000000000080e0f4b5f4819f0200200400000000985ea3073e0200056302000000020000000800000000000000020000000000000000000000000002000204
2665304326995864451	30000	2020-01-01 00:20:00+00	0	\\x0106010a01020a28
2665304326995864451	30000	2020-01-01 00:30:00+00	0	\\x0106010001020000
3648920731493022035	30001	infinity	0	\\x01060100010000000000000000056280b8cbdef1819f0280dcdfcc070100030000000000000000056380a8bcc3f3819f0281fcfd82040100070000000000000000056180889e8df7819f0280c4c59003
3648920731493022035	30000	infinity	0	\\x01060100010000000000000001000000020001000100000000000000020000000200010001000000000000000500000002000100010000000000000006000000020001000700000000000000070000000200
4018440810018808497	30000	infinity	1	\\x010601080102081e
4295004082084930673	30000	infinity	1	\\x01060114010114
4789172754696984985	30001	infinity	0	\\x010601000000000000000000000561808093ecf0819f0280eceee7050100010000000000000000056280b8cbdef1819f0280a4a7da060100060000000000000000056380d0e59af6819f0280fcfd8204
4789172754696984985	30000	infinity	0	\\x01060100000000000000000005610401020402010001000000000000000562080102082c010006000000000000000563040102040e
5414901328413760713	30002	2020-01-01 00:20:00+00	0	\\x0106010000000000020100070000000201000400000002010001000000020100080000000201000300000002
5414901328413760713	30002	2020-01-01 00:30:00+00	0	\\x0106010003000000020100000000000201000700000002
5414901328413760713	30000	2020-01-01 00:20:00+00	0	\\x0106011001010c
5414901328413760713	30000	2020-01-01 00:30:00+00	0	\\x01060106010106
5839799474968836447	30000	infinity	1	\\x01060104010104
6000379284632605615	30000	2020-01-01 00:20:00+00	0	\\x0106010601020614
6000379284632605615	50000	infinity	0	\\x010601000060c286073e020014000000000000000202010000a685aa073e02000a000000000000000204
6547598316718890299	30000	infinity	1	\\x0106011401021448
6654123926376991023	30000	2020-01-01 05:00:00+00	0	\\x01060110010110
7778923457138028301	50000	infinity	0	\\x01060100056100000080889e8df7819f02000002808093ecf0819f02000005610060c286073e02000000000080889e8df7819f020000056100c2d3b8073e02000700000080889e8df7819f020100056200000080d0e59af6819f020200028098ada8f5819f020000056200a685aa073e02000500000080d0e59af6819f020000056200b4acb1073e02000600000080d0e59af6819f020100056300000080e0f4b5f4819f0200000280a8bcc3f3819f0200000563008a379c073e02000300000080e0f4b5f4819f020000056300985ea3073e02000400000080e0f4b5f4819f02
8210532745915642985	30000	infinity	1	\\x0106011001021040
3348857851621811843	30000	infinity	1	\\x010601000a00000005000000056301000b00000001000000056301000c00000006000000056201000d00000002000000056201000e000000070000000561
8397630500880226951	30000	infinity	0	\\x0106010001000000006ee98d073e0200ffffffffffffff7f02010002000000007c1095073e0200ffffffffffffff7f02010003000000008a379c073e0200ffffffffffffff7f0201000400000000985ea3073e0200ffffffffffffff7f0201000600000000a685aa073e0200ffffffffffffff7f0201000700000000b4acb1073e0200ffffffffffffff7f0201000800000000c2d3b8073e0200ffffffffffffff7f02
8624899513873431573	30000	infinity	0	\\x01060100056180889e8df7819f0200000002808093ecf0819f02000005610060c286073e0200000000000000000080889e8df7819f020000056100c2d3b8073e0200080000000700000002000002020101000000020102010100000100056280d0e59af6819f02020200028098ada8f5819f020000056200a685aa073e0200070000000500000080d0e59af6819f020000056200b4acb1073e0200030000000600000002000204020301020000020304010300000100056380e0f4b5f4819f020000000280a8bcc3f3819f0200000563008a379c073e0200060000000300000080e0f4b5f4819f020000056300985ea3073e020002000000040000000200000202010100000002010201010000
8830740271357253931	20000	infinity	0	\\x0106010001000000000000000a000a000000010002000000000000000a0002000000010003000000000000000a000c000000010004000000000000000a0004000000010005000000000000000a000e000000010006000000000000000a0006000000010007000000000000000a0010000000
3437547000598887779	10000	infinity	0	\\x010601000000000000000000ccdaaacbbaba83037a0000000000000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270300000000140d6120226222830b63616c6d11011807008000ff1d7b5b302c31292c5b382c39297d192761272026202127623027152763273a3120276427000000001928302c30292c28302c30290b63616c6d01000100000000000000ccdaaacbbaba83037c0000010000000b77696c6417010402830b77696c64ff21020404020203010000000302000000270301000000140d6120226222830b77696c641501180b0080010000ff1d7b5b302c32292c5b382c39297d192761272026202127623127152763273a3120276427010000001928302c31292c28302c31290b77696c64
7446182676211271801	40000	infinity	0	\\x0106010061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b63616c6d830b63616c6d02020801ccdaaacbbaba830300006f020266310c7075626c69632e736d616c6c0266321370675f636174616c6f672e6e756d72616e676503000000008211011807008000ff0801ccdaaacbbaba830300006b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030000000083192761272026202127623027010061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b77696c64830b77696c6402020801ccdaaacbbaba8303020073020266310c7075626c69632e736d616c6c0266321370675f636174616c6f672e6e756d72616e67650301000000821501180b0080010000ff0801ccdaaacbbaba830302006b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030100000083192761272026202127623127
7446182676211271801	50000	infinity	0	\\x0106010061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b63616c6d830b63616c6d010000000000000075010202816b0202663107696e74656765720266321270675f636174616c6f672e747371756572790300000000831927612720262021276230275a00192863616c6d2c63616c6d290100000000000000317b2228302c5c2227612720262021276230275c2229227d010061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b77696c64830b77696c64010000000000000075010202816b0202663107696e74656765720266321270675f636174616c6f672e747371756572790301000000831927612720262021276231275a00192877696c642c77696c64290100000000000000317b2228312c5c2227612720262021276231275c2229227d
9186798674248364233	30000	infinity	0	\\x01060100000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270300000000140d6120226222830b63616c6d11011807008000ff1d7b5b302c31292c5b382c39297d192761272026202127623027152763273a3120276427000000000b63616c6d020101020100000b77696c6417010402830b77696c64ff21020404020203010000000302000000270301000000140d6120226222830b77696c641501180b0080010000ff1d7b5b302c32292c5b382c39297d192761272026202127623127152763273a3120276427010000000b77696c6402010102
3437547000598887779	10000	infinity	1	\\x01060100020000000000000098a4b1cbbaba83037c0000020000000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270302000000140d6120226222830b63616c6d1501180b0080020000ff1d7b5b302c33292c5b382c39297d192761272026202127623227152763273a3120276427020000001928302c32292c28302c32290b63616c6d
9186798674248364233	30000	infinity	1	\\x01060100000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270302000000140d6120226222830b63616c6d1501180b0080020000ff1d7b5b302c33292c5b382c39297d192761272026202127623227152763273a3120276427020000000b63616c6d02010102
7446182676211271801	40000	infinity	1	\\x0106010061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b63616c6d830b63616c6d04020802ccdaaacbbaba830300006f020266310c7075626c69632e736d616c6c0266321370675f636174616c6f672e6e756d72616e676503000000008211011807008000ffccc906040073020266310c7075626c69632e736d616c6c0266321370675f636174616c6f672e6e756d72616e67650302000000821501180b0080020000ff0802ccdaaacbbaba830300006b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030000000083192761272026202127623027ccc90604006b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030200000083192761272026202127623227
7446182676211271801	50000	infinity	1	\\x0106020061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b63616c6d830b63616c6d010000000000000075010202816b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030000000083192761272026202127623027010061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b63616c6d830b63616c6d0200000000000000e1010402816b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030000000083192761272026202127623027816b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030200000083192761272026202127623227860100192863616c6d2c63616c6d2902000000000000005d7b2228302c5c2227612720262021276230275c2229222c2228322c5c2227612720262021276232275c2229227d
724751767362794051	50000	infinity	1	\\x01060300056100020380fc90eff4819f0202000561001ff2a6073e02001100000080e8ffd6fa819f020000056100fa6fd5073e02000d00000080a0b8c9fb819f0200000561000897dc073e02000e00000000010100000300056300010380889e8df7819f020200056300c2d3b8073e02000800000080f88ef2f8819f020200056300de21c7073e02000a00000080b0c7e4f9819f020200056300ec48ce073e02000c0000000000020280b0c7e4f9819f020200056300ec48ce073e02000a00000080e8ffd6fa819f020200056300fa6fd5073e02000b000000000300056200040180c0d6fff7819f020200056200d0fabf073e0200090000000002020380c0d6fff7819f020200056200d0fabf073e02000800000080f88ef2f8819f020200056200de21c7073e02000900000080a0b8c9fb819f0200000562000897dc073e02000c00000000
1380404206060678523	40000	infinity	1	\\x010601000d677261696e0a01020a2a01000d6d6574616c1601021646
1672964037211430991	50000	infinity	1	\\x010602000b0000000000000001000700000000000000021a
1834835419076643925	30001	infinity	1	\\x01060200007c1095073e020005610200007c1095073e02000562010000b4acb1073e0200056107020202020206010100000000000000010000ec48ce073e0200056208020202020806010400000000000000010000ec48ce073e02000563090202020202060101000000000000000100000897dc073e020005630a020202020c060106000000000000000100000897dc073e020005610b02020202060601030000000000000001000024e5ea073e020005610c020202020006010000000000000000
2057680257764398265	40000	infinity	1	\\x01060300056204000380c0d6fff7819f0200200800000000d0fabf073e0200056204000000040000000e00000000000000050000000000000080f88ef2f8819f0200200900000000de21c7073e0200056200000000000000000700000000000000060000000000000080a0b8c9fb819f0200200c000000000897dc073e0200056206000000060000000a0000000000000007000000000000000000000000040700070e0300056301010280b0c7e4f9819f0200200a00000000ec48ce073e0200056305000000050000000d00000000000000030000000000000080e8ffd6fa819f0200200b00000000fa6fd5073e0200056301000000010000000800000000000000040000000000000000000000000104000408
2665304326995864451	30000	2020-01-01 00:20:00+00	1	\\x0106011601021648
2665304326995864451	30000	2020-01-01 00:30:00+00	1	\\x0106010a01020a1e
2665304326995864451	30000	2020-01-01 00:40:00+00	0	\\x0106010001020000
3648920731493022035	30001	infinity	1	\\x0106020003000000000000000100010000000000000000056280b8cbdef1819f0280acb2fb0c01000a0000000000000000056380b0c7e4f9819f0280fcfd82040100070000000000000000056180889e8df7819f0281c4c59003
3648920731493022035	30000	infinity	1	\\x01060200070000000000000007000000010001000000000000000800000002000100010000000000000009000000020001000a000000000000000a000000020001000a000000000000000b0000000200010001000000000000000c0000000200
4018440810018808497	30000	infinity	2	\\x0106011001021070
4295004082084930673	30000	infinity	2	\\x01060120010120
4789172754696984985	30001	infinity	1	\\x010601000000000000000000000561808093ecf0819f0280c0c393070100010000000000000000056280b8cbdef1819f0280ccd0b1090100060000000000000000056380d0e59af6819f0280a4a7da0601000b0000000000000000056180e8ffd6fa819f0280fcfd8204
4789172754696984985	30000	infinity	1	\\x010601000000000000000000056106010206040100010000000000000005620a01020a34010006000000000000000563080102081c01000b0000000000000005610401020406
5414901328413760713	30002	2020-01-01 00:30:00+00	1	\\x0106010004000000020100010000000201000600000002
5414901328413760713	30002	2020-01-01 00:40:00+00	0	\\x0106010006000000020100030000000201000000000002
5414901328413760713	30000	2020-01-01 00:20:00+00	1	\\x0106011601010c
5414901328413760713	30000	2020-01-01 00:30:00+00	1	\\x0106011001010c
5414901328413760713	30000	2020-01-01 00:40:00+00	0	\\x01060106010106
5839799474968836447	30000	infinity	2	\\x0106010a01010a
6000379284632605615	30000	2020-01-01 00:20:00+00	1	\\x0106010a01020a1e
6000379284632605615	30000	2020-01-01 00:30:00+00	0	\\x0106010601020612
6000379284632605615	50000	infinity	1	\\x010602000060c286073e02001400000000000000020000a685aa073e02000a00000000000000010000a685aa073e02000f00000000000000020801000060c286073e020015000000000000000206010000ec48ce073e02000900000000000000020a
6547598316718890299	30000	infinity	2	\\x0106011e01021e72
6654123926376991023	30000	2020-01-01 05:00:00+00	1	\\x0106011c01011c
7778923457138028301	50000	infinity	1	\\x01060300056200000080a0b8c9fb819f0205000280f88ef2f8819f020000056200de21c7073e02000900000080a0b8c9fb819f0200000562000897dc073e02000c00000080a0b8c9fb819f020300056300000080e8ffd6fa819f0202000280b0c7e4f9819f020000056300ec48ce073e02000a00000080e8ffd6fa819f020000056300fa6fd5073e02000b00000080e8ffd6fa819f02
969368958712144977	30000	infinity	2	\\x0106011e09070717250101020400421004c0200002000803300c0707176c020000010200a006000000000000000000000000000020400000000000000000010f00000000000000000000000000000000000000000000f03f000000000000f03f000000000000004000000000000000400000000000000840000000000000104000000000000014400000000000001440000000000000184000000000000018400000000000001c400000000000001c40000000000000204007071771010304fca9f1d24d62503f0f03426d6fd7d72c0a5c080003226222573ae081e11b9a8e030003226122465718c90c5417c40400032263220707178b010404000000000000e03f000000000000e03f0f03000000000000000000000000000000000000000000000000000000000000000c00000000000000000000000000000007071760080000010504000000000000e03f000000000000e03f0f000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000fdffffffffffffff00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000800000000000000fcffffffffffffff00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000007071797010602327b14ae47e17a843f073c0080688042b200018008010a020017900000040104013040514a0202e40420501020a1900002880c01c028600218001029083244044010ad30a020b107071759010700640f5d2abb9df7275a29013001350131013601320137013301380134013001350131013601320137070717c7010800808ece1c9a9999999999b93f000f8080a29dd8c7c9f6020101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101070717bf010900101000000000000000000000000000002e4008000000000000002a4001000000000000f03f00000000000000f03f00000000000000f0bf00000000000000f03f02000000000000f03f00000000000000f0bf01000000000000f03f
6642916773348708709	30000	infinity	2	\\x0106011e01011e
8958617980560023725	30000	infinity	1	\\x010601000a000000021601000b000000021801000c000000021a01000d000000021c01000e000000021e
5103738245073247927	30000	infinity	1	\\x0106010005630a000000010005630b000000010005620c000000010005620d000000010005610e000000
5114941045410308313	10000	infinity	1	\\x010602000300000000000000020006000000000000000200080000000000000001000a0000000000000098a4b1cbbaba830307000a000000056301000b0000000000000098a4b1cbbaba830307000b000000056301000c0000000000000098a4b1cbbaba830307000c000000056201000d0000000000000098a4b1cbbaba830307000d000000056201000e0000000000000098a4b1cbbaba830307000e0000000561
6922182653671413453	30008	infinity	1	\\x0106010005630500000002010005630100000002010005620600000002010005620200000002010005610700000002
6922182653671413453	30000	infinity	1	\\x010601000563080b010802081c03080e00000000000000000000000000000004080000000000000c4005080102080b80801500060106000000000000000108070717a3000000000000000400000001000000000000000000000000000e000000010000000000000000000000000042000000000000000000000004000000000000000000000000000000000000000000000000070703150100000804ccdaaacbbaba830306000300000000020004000000ccc9060c000a0000000002000b0000000707171701060b0000000100000001000562100b011002103803101c00000000000000000000000000000004100000000000001c4005100102100b80802a00060107000000000000000110070717a3000000000000000800000001000000000000000000000000001c00000001000000000000000000000000008c000000000000000000000008000000000000000000000000000000000000000000000000070703750000000808ccdaaacbbaba83030200010000000002000200000000060005000000000200060000000004000800000000020009000000ccc90606000c0000000002000d0000000707171701060d0000000200000001000561060b010602061e03060f00000000000000000000000000000004060000000000000e4005060102060f808016008813060108000000000000000106070717a3000000000000000300000001000000000000000000000000000f0000000100000000000000000000000000710000000000000000000000030000000000000000000000000000000000000000000000000707033a0000000803ccdaaacbbaba8303000000000000000e0007000000ccc9060e000e0000000707171701060e00000007000000
7564347840151086519	30000	infinity	1	\\x0106010005000000010001000000010006000000010002000000010007000000
3348857851621811843	30000	infinity	2	\\x010601000f000000030000000562010010000000080000000562010011000000040000000563010012000000000000000563010013000000050000000562
969368958712144977	30000	infinity	3	\\x0106012809070717250101020400421008c0200402000843300c0707170c030000010200a0060000000000000000000000000000204000000000000000000114000000000000000000000000000000000000000000000000000000000000f03f000000000000f03f000000000000004000000000000000400000000000000840000000000000084000000000000010400000000000001040000000000000144000000000000014400000000000001440000000000000184000000000000018400000000000001c400000000000001c400000000000002040000000000000204007071771010304fca9f1d24d62503f1403426d6fd7d72c0a5c0b0003226222573ae081e11b9a8e030003226122465718c90c5417c40600032263220707178b010404000000000000e03f000000000000e03f1403000000000000000000000000000000000000000000000000000000000000001100000000000000000000000000000007071760080000010504000000000000e03f000000000000e03f14000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000fdffffffffffffff00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000b00000000000000faffffffffffffff00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000007071797010602327b14ae47e17a843f073c048068a042b200418208030a023017b06004148104c17840514a0202e40620501032b1900002880c01c0a96002180010290832640d4030ad30a220b10707176d01070064143267c65f84a0e56301300135013101360132013701330138013401300135013101360132013701330138013401300135070717f9010800808ece1c9a9999999999b93f10148080a29dd8c7c9f6020101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101c0843d0101070717bf0109001010000000000000000000000000000034400800000000000000304001000000000000004000000000000000f03f00000000000000f03f00000000000000004001000000000000f03f01000000000000f0bf010000000000000040
6642916773348708709	30000	infinity	3	\\x01060128010128
8958617980560023725	30000	infinity	2	\\x010601000f00000002200100100000000222010011000000022401001200000002260100130000000228
5103738245073247927	30000	infinity	2	\\x0106010005620f0000000100056210000000010005631100000001000563120000000100056213000000
5114941045410308313	10000	infinity	2	\\x01060200090000000000000002000c0000000000000002000d000000000000000200040000000000000002000a0000000000000001000f00000000000000e8b6b7cbbaba830307000f000000056201001000000000000000e8b6b7cbbaba8303070010000000056201001100000000000000e8b6b7cbbaba8303070011000000056301001200000000000000e8b6b7cbbaba8303070012000000056301001300000000000000e8b6b7cbbaba83030700130000000562
6922182653671413453	30008	infinity	2	\\x0106010005620800000002010005630400000002010005630000000002
6922182653671413453	30000	infinity	2	\\x010601000562160b011602165803162c0000000000000000000000000000000416000000000000264005160102160b80804200060108000000000000000112070717a3000000000000000b00000001000000000000000000000000002c0000000100000000000000000000000000ee00000000000000000000000b000000000000000000000000000000000000000000000000070703bc000000080bccdaaacbbaba83030200010000000002000200000000060005000000000200060000000004000800000000020009000000ccc90606000c0000000002000d000000d0920604000f00000000020010000000000600130000000707171701061300000005000000010005630c0b010c020c24030c12000000000000000000000000000000040c0000000000001240050c01020c0b80801b0006010600000000000000010c070717a30000000000000006000000010000000000000000000000000012000000010000000000000000000000000052000000000000000000000006000000000000000000000000000000000000000000000000070703e70100000806ccdaaacbbaba830306000300000000020004000000ccc9060c000a0000000002000b000000d092060c0011000000000200120000000707171701061200000000000000
7564347840151086519	30000	infinity	2	\\x0106010003000000010008000000010004000000010000000000010005000000
7984501092942095849	30002	2020-01-01 00:40:00+00	0	\\x0106010005000000020100010000000201000600000002
7984501092942095849	30000	2020-01-01 00:40:00+00	0	\\x01060106010106
8210532745915642985	30000	infinity	2	\\x0106011a01021a60
8397630500880226951	30000	infinity	1	\\x0106020001000000006ee98d073e0200ffffffffffffff7f020002000000007c1095073e0200ffffffffffffff7f020003000000008a379c073e0200ffffffffffffff7f02000400000000985ea3073e0200ffffffffffffff7f02000600000000a685aa073e0200ffffffffffffff7f01000900000000d0fabf073e0200ffffffffffffff7f0201000a00000000de21c7073e0200ffffffffffffff7f0201000c00000000ec48ce073e0200ffffffffffffff7f0201000d00000000fa6fd5073e0200ffffffffffffff7f0201000e000000000897dc073e0200ffffffffffffff7f02
8624899513873431573	30000	infinity	1	\\x01060300056280a0b8c9fb819f020505000280f88ef2f8819f020000056200de21c7073e0200000000000900000080a0b8c9fb819f0200000562000897dc073e0200060000000c00000002000507020601050000020607010600000300056380e8ffd6fa819f020202000280b0c7e4f9819f020000056300ec48ce073e0200050000000a00000080e8ffd6fa819f020000056300fa6fd5073e0200010000000b0000000200020402030102000002030401030000
8830740271357253931	20000	infinity	1	\\x01060200010000000000000002000200000000000000020003000000000000000200040000000000000002000500000000000000010006000000000000000a0006000000010007000000000000000a0010000000010008000000000000000a0008000000010009000000000000000a000000000001000a000000000000000a000a00000001000b000000000000000a000200000001000c000000000000000a000c000000
724751767362794051	50000	infinity	2	\\x0106030005620302038094ababf9819f02020005620065b5ca073e02001700000080809a93ff819f0200000562004033f9073e02001300000080b8d28580829f0200000562004e5a00083e0200140000000004030380d8f0bbfc819f02000005620016bee3073e02000d00000080c8e1a0fe819f020000056200320cf2073e02000f00000080809a93ff819f0200000562004033f9073e020010000000000300056300040180d8f0bbfc819f02000005630016bee3073e02000f0000000002020180b8d28580829f0200000563004e5a00083e020011000000000300056102010480e8ffd6fa819f020200056100fa6fd5073e02000d00000080a0b8c9fb819f0202000561000897dc073e02000e0000008090a9aefd819f02000005610024e5ea073e02001000000080c8e1a0fe819f020000056100320cf2073e020012000000000200018090a9aefd819f02020005610024e5ea073e02000e00000000
1222186607483149229	30000	2020-01-01 00:40:00+00	2	\\x010601000f00000000320cf2073e02001200000001001000000000320cf2073e02001300000001001100000000320cf2073e020014000000
1222186607483149229	60000	2020-01-01 00:40:00+00	2	\\x010601000f00000000320cf2073e020001001000000000320cf2073e020001001100000000320cf2073e0200
1380404206060678523	40000	infinity	2	\\x010601000d6d6574616c220102228001
1672964037211430991	50000	infinity	2	\\x01060200070000000000000001000c000000000000000224
1834835419076643925	30001	infinity	2	\\x0106020000985ea3073e02000562020000985ea3073e02000561020000b4acb1073e02000562020000b4acb1073e02000561010000ec48ce073e020005620804020204100601040000000000000001000024e5ea073e020005630d020202020e060107000000000000000100004033f9073e020005610e040202041a060109000000000000000100005c8107083e020005620f040202041206010600000000000000
2057680257764398265	40000	infinity	2	\\x01060300056207000380d8f0bbfc819f0200200d0000000016bee3073e0200056202000000020000000800000000000000080000000000000080c8e1a0fe819f0200200f00000000320cf2073e0200056203000000030000000b00000000000000090000000000000080809a93ff819f02002010000000004033f9073e0200056208000000080000000d000000000000000a000000000000000000000000070a000a14030005610002018090a9aefd819f0200200e0000000024e5ea073e0200056107000000070000000f000000000000000300000000000000000000000000030003060300056302020180b8d28580829f02002011000000004e5a00083e0200056304000000040000000a0000000000000005000000000000000000000000020500050a
2665304326995864451	30000	2020-01-01 00:20:00+00	2	\\x0106011801021850
2665304326995864451	30000	2020-01-01 00:30:00+00	2	\\x010601160102164e
2665304326995864451	30000	2020-01-01 00:40:00+00	1	\\x0106010a01020a28
2665304326995864451	30000	2020-01-01 00:50:00+00	0	\\x0106010001020000
2665304326995864451	30001	2020-01-01 00:40:00+00	0	\\x0106010601020624
2935180663599367039	30000	2020-01-01 00:40:00+00	0	\\x01060106010106
3648920731493022035	30001	infinity	2	\\x0106020007000000000000000100010000000000000000056280b8cbdef1819f02808c94c51001000e000000000000000005618090a9aefd819f0281c4c590030100110000000000000000056380b8d28580829f0280c4c5900301000a0000000000000000056380b0c7e4f9819f0281fcfd8204
3648920731493022035	30000	infinity	2	\\x010602000a000000000000000a00000002000a000000000000000b000000010001000000000000000d0000000200010001000000000000000f00000002000100010000000000000010000000020001001100000000000000110000000200
4018440810018808497	30000	infinity	3	\\x01060114010214ac01
4295004082084930673	30000	infinity	3	\\x0106012c01012c
4789172754696984985	30001	infinity	2	\\x01060100010000000000000000056280b8cbdef1819f0280a0a5dd0a0100060000000000000000056380d0e59af6819f0280ccd0b10901000b0000000000000000056180e8ffd6fa819f0280a4a7da060100110000000000000000056280809a93ff819f0280fcfd8204
4789172754696984985	30000	infinity	2	\\x01060100010000000000000005620c01020c3c0100060000000000000005630a01020a2a01000b00000000000000056108010208200100110000000000000005620401020412
5414901328413760713	30002	2020-01-01 00:40:00+00	1	\\x0106010007000000020100040000000201000900000002
5414901328413760713	30002	2020-01-01 00:50:00+00	0	\\x0106010009000000020100060000000201000300000002
5414901328413760713	30000	2020-01-01 00:20:00+00	2	\\x0106011801010c
5414901328413760713	30000	2020-01-01 00:30:00+00	2	\\x0106011601010c
5414901328413760713	30000	2020-01-01 00:40:00+00	1	\\x0106011001010c
5414901328413760713	30000	2020-01-01 00:50:00+00	0	\\x01060106010106
5839799474968836447	30000	infinity	3	\\x01060116010116
6000379284632605615	30000	2020-01-01 00:20:00+00	2	\\x0106010c01020c26
6000379284632605615	30000	2020-01-01 00:30:00+00	1	\\x0106010a01020a28
6000379284632605615	30000	2020-01-01 00:40:00+00	0	\\x0106010601020624
6000379284632605615	50000	infinity	2	\\x0106020000a685aa073e02000f00000000000000020000ec48ce073e02000900000000000000010000ec48ce073e02001400000000000000020e010000a685aa073e02001300000000000000020c010000320cf2073e020012000000000000000210
6547598316718890299	30000	infinity	3	\\x010601280102289a01
6654123926376991023	30000	2020-01-01 05:00:00+00	2	\\x01060128010128
7778923457138028301	50000	infinity	2	\\x01060300056200000080809a93ff819f0208000280c8e1a0fe819f020000056200320cf2073e02000f00000080809a93ff819f0200000562004033f9073e02001000000080809a93ff819f02030005610000008090a9aefd819f020101018090a9aefd819f02000005610024e5ea073e02000e0000008090a9aefd819f020300056300000080b8d28580829f0203010180b8d28580829f0200000563004e5a00083e02001100000080b8d28580829f02
7984501092942095849	30002	2020-01-01 00:40:00+00	1	\\x01060100020000000201000700000002010003000000020100080000000201000400000002
7984501092942095849	30002	2020-01-01 00:50:00+00	0	\\x0106010003000000020100080000000201000400000002
7984501092942095849	30000	2020-01-01 00:40:00+00	1	\\x01060110010110
7984501092942095849	30000	2020-01-01 00:50:00+00	0	\\x01060106010106
8210532745915642985	30000	infinity	3	\\x010601240102249001
8210532745915642985	50000	infinity	0	\\x010601004400000000000000010100480000000000000002
8397630500880226951	30000	infinity	2	\\x010602000700000000b4acb1073e0200ffffffffffffff7f02000800000000c2d3b8073e0200ffffffffffffff7f02000900000000d0fabf073e0200ffffffffffffff7f02000a00000000de21c7073e0200ffffffffffffff7f02000c00000000ec48ce073e0200ffffffffffffff7f01000f0000000016bee3073e0200ffffffffffffff7f020100100000000024e5ea073e0200ffffffffffffff7f0201001200000000320cf2073e0200ffffffffffffff7f02010013000000004033f9073e0200ffffffffffffff7f02010014000000004e5a00083e0200ffffffffffffff7f02
8624899513873431573	30000	infinity	2	\\x01060300056280809a93ff819f020808000280c8e1a0fe819f020000056200320cf2073e0200030000000f00000080809a93ff819f0200000562004033f9073e020008000000100000000200080a02090108000002090a01090000030005618090a9aefd819f02010101018090a9aefd819f02000005610024e5ea073e0200070000000e00000002000103020201010000020203010200000300056380b8d28580829f020303010180b8d28580829f0200000563004e5a00083e020004000000110000000200030502040103000002040501040000
8830740271357253931	20000	infinity	2	\\x01060200060000000000000002000700000000000000020008000000000000000200090000000000000002000a0000000000000001000d000000000000000a000400000001000e000000000000000a000e00000001000f000000000000000a0006000000010010000000000000000a0010000000010011000000000000000a0008000000
3437547000598887779	10000	infinity	2	\\x01060200000000000000000001000300000000000000e8b6b7cbbaba83037a0000030000000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270300000000140d6120226222830b63616c6d11011807008000ff1d7b5b302c31292c5b382c39297d192761272026202127623027152763273a3120276427000000001928302c30292c28302c30290b63616c6d
9186798674248364233	30000	infinity	2	\\x01060100000b63616c6d17010402830b63616c6dff21020404020203010000000302000000270300000000140d6120226222830b63616c6d11011807008000ff1d7b5b302c31292c5b382c39297d192761272026202127623027152763273a3120276427000000000b63616c6d04010104
7446182676211271801	40000	infinity	2	\\x0106010061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b63616c6d830b63616c6d06020803ccdaaacbbaba830300006f020266310c7075626c69632e736d616c6c0266321370675f636174616c6f672e6e756d72616e676503000000008211011807008000ffccc906040073020266310c7075626c69632e736d616c6c0266321370675f636174616c6f672e6e756d72616e67650302000000821501180b0080020000ffd0920602006f020266310c7075626c69632e736d616c6c0266321370675f636174616c6f672e6e756d72616e676503000000008211011807008000ff0803ccdaaacbbaba830300006b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030000000083192761272026202127623027ccc90604006b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030200000083192761272026202127623227d0920602006b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030300000083192761272026202127623027
7446182676211271801	50000	infinity	2	\\x0106020061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b63616c6d830b63616c6d0200000000000000e1010402816b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030000000083192761272026202127623027816b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030200000083192761272026202127623227010061020266310b7075626c69632e6d6f6f640266320f70675f636174616c6f672e6e616d65830b63616c6d830b63616c6d0200000000000000a4020000010602816b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030000000083192761272026202127623027816b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030200000083192761272026202127623227816b0202663107696e74656765720266321270675f636174616c6f672e74737175657279030300000083192761272026202127623027b20100192863616c6d2c63616c6d290200000000000000897b2228302c5c2227612720262021276230275c2229222c2228322c5c2227612720262021276232275c2229222c2228332c5c2227612720262021276230275c2229227d
\.
COPY stream_catalog.trigger (id, source, name, definition, paused, resumes) FROM stdin;
8939246150432990769	3111448191097575957	each_trade	public.each_trade	f	0
544821648088643479	3111448191097575957	batched	public.batched	t	0
\.
SELECT pg_catalog.setval('public.seen_number_seq', 45, true);
ALTER TABLE ONLY public.changed
    ADD CONSTRAINT changed_pkey PRIMARY KEY (stream_seq);
ALTER TABLE ONLY public.departed
    ADD CONSTRAINT departed_pkey PRIMARY KEY (stream_seq);
ALTER TABLE ONLY public.entered
    ADD CONSTRAINT entered_pkey PRIMARY KEY (stream_seq);
ALTER TABLE ONLY public.limits
    ADD CONSTRAINT limits_pkey PRIMARY KEY (k);
ALTER TABLE ONLY public.listings
    ADD CONSTRAINT listings_pkey PRIMARY KEY (k);
ALTER TABLE ONLY public.repeated
    ADD CONSTRAINT repeated_pkey PRIMARY KEY (stream_seq);
CREATE INDEX daily_window_start_idx ON public.daily USING btree (window_start);
CREATE TRIGGER stream_capture AFTER INSERT OR DELETE OR UPDATE ON public.limits FOR EACH ROW EXECUTE FUNCTION stream.capture();

ALTER TABLE public.limits ENABLE ALWAYS TRIGGER stream_capture;
CREATE TRIGGER stream_capture AFTER INSERT OR DELETE OR UPDATE ON public.orders_a FOR EACH ROW EXECUTE FUNCTION stream.capture();

ALTER TABLE public.orders_a ENABLE ALWAYS TRIGGER stream_capture;
CREATE TRIGGER stream_capture AFTER INSERT OR DELETE OR UPDATE ON public.orders_rest FOR EACH ROW EXECUTE FUNCTION stream.capture();

ALTER TABLE public.orders_rest ENABLE ALWAYS TRIGGER stream_capture;
CREATE TRIGGER stream_capture_truncate BEFORE TRUNCATE ON public.limits FOR EACH STATEMENT EXECUTE FUNCTION stream.capture();

ALTER TABLE public.limits ENABLE ALWAYS TRIGGER stream_capture_truncate;
CREATE TRIGGER stream_capture_truncate BEFORE TRUNCATE ON public.orders_a FOR EACH STATEMENT EXECUTE FUNCTION stream.capture();

ALTER TABLE public.orders_a ENABLE ALWAYS TRIGGER stream_capture_truncate;
CREATE TRIGGER stream_capture_truncate BEFORE TRUNCATE ON public.orders_rest FOR EACH STATEMENT EXECUTE FUNCTION stream.capture();

ALTER TABLE public.orders_rest ENABLE ALWAYS TRIGGER stream_capture_truncate;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.arrived FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.arrived ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.as_of FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.as_of ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.begun_late FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.begun_late ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.best_windows FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.best_windows ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.bounded FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.bounded ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.changed FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.changed ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.cowindowed FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.cowindowed ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.daily ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.departed FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.departed ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.downstream FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.downstream ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.entered FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.entered ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.excepted FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.excepted ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.extended FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.extended ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.failed FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.failed ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.framed FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.framed ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.hopped FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.hopped ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.hopped_kinds FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.hopped_kinds ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.joined FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.joined ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.keyed FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.keyed ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.last_of_key FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.last_of_key ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.last_rows FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.last_rows ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.last_things FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.last_things ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.layered FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.layered ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.looked_up FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.looked_up ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.matched FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.matched ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.ordered FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.ordered ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.paired FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.paired ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.paused FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.paused ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.periodic FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.periodic ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.punctual FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.punctual ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.ranged FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.ranged ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.rebuilt FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.rebuilt ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.recent FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.recent ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.records FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.records ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.reevaluated FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.reevaluated ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.remembered FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.remembered ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.repeated FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.repeated ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.resampled FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.resampled ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.sampled FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.sampled ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.session_rows FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.session_rows ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.sessions FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.sessions ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.shares FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.shares ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.sketched FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.sketched ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.slid FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.slid ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.slid_rows FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.slid_rows ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.totals FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.totals ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.unfilled FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.unfilled ENABLE ALWAYS TRIGGER stream_guard;
CREATE TRIGGER stream_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.unmatched FOR EACH STATEMENT EXECUTE FUNCTION stream.guard();

ALTER TABLE public.unmatched ENABLE ALWAYS TRIGGER stream_guard;
CREATE EVENT TRIGGER stream_restored ON table_rewrite
   EXECUTE FUNCTION stream.restored();

ALTER EVENT TRIGGER stream_restored DISABLE;
REFRESH MATERIALIZED VIEW stream.ready;
