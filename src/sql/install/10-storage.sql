--
-- Storage. src/storage/tables.h mirrors these columns, and doc/storage.md
-- describes what is inside the bytea ones. Nothing here is granted to anyone.
--

CREATE SCHEMA stream_catalog;

-- Transaction ids are comparable within one era only. This table is not
-- dumped, so a restore begins a new one.
CREATE TABLE stream_catalog.era (
    era bigint PRIMARY KEY
);
INSERT INTO stream_catalog.era
VALUES (extract(epoch FROM pg_catalog.clock_timestamp()) * 1000000);

CREATE TABLE stream_catalog.registry (
    id bigint PRIMARY KEY,
    kind "char" NOT NULL,                   -- stream, view, or captured table
    relation regclass NOT NULL UNIQUE,
    definition regclass UNIQUE,             -- the query of a view or a derived stream
    appends boolean NOT NULL,
    paused boolean NOT NULL,
    resumes integer NOT NULL
);

-- What each view reads: a row for the source itself, and one for each column of a table
CREATE TABLE stream_catalog.input (
    view bigint,
    source bigint,
    column_id bigint,                       -- 0 for the source itself
    column_name name,
    PRIMARY KEY (view, source, column_id)
);

CREATE TABLE stream_catalog.log (
    era bigint,
    xid bigint,
    source bigint,
    chunk bigint,
    commit_order bigint NOT NULL,           -- 0 except in a transaction's last chunk
    min_time timestamptz,
    max_time timestamptz,
    clock timestamptz,
    events integer NOT NULL,
    sorted boolean NOT NULL,
    shed smallint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (era, xid, source, chunk)
) WITH (toast_tuple_target = 8160, autovacuum_analyze_scale_factor = 100);

CREATE TABLE stream_catalog.head (
    arrival timestamptz PRIMARY KEY,
    era bigint NOT NULL,
    next_xid bigint NOT NULL,
    running bytea NOT NULL,
    made_at timestamptz,                    -- by the system's clock
    changes bytea                           -- by later cuts; see src/log/head.c
);

CREATE TABLE stream_catalog.cut (
    source bigint,
    arrival timestamptz,
    era bigint NOT NULL,
    high_time timestamptz NOT NULL,
    clock timestamptz NOT NULL,
    events bigint NOT NULL,
    bytes bigint NOT NULL,
    shed bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (source, arrival)
) WITH (toast_tuple_target = 8160);

-- The state that version 0.1 stored, until each view has converted its own
CREATE TABLE stream_catalog.state (
    view bigint,
    operator bigint,
    section timestamptz,
    chunk bigint,
    data bytea NOT NULL,
    PRIMARY KEY (view, operator, section, chunk)
) WITH (toast_tuple_target = 8160, autovacuum_analyze_scale_factor = 100);

CREATE TABLE stream_catalog.progress (
    view bigint,
    step bigint,
    filled boolean NOT NULL,
    "position" timestamptz NOT NULL,
    clock timestamptz NOT NULL,
    begun boolean NOT NULL,
    horizons bigint[] NOT NULL,             -- one for each source, in order of id
    due timestamptz NOT NULL,
    wanted timestamptz NOT NULL,
    marks bigint[] NOT NULL,
    sequence bigint NOT NULL,
    rejects bigint NOT NULL,
    late bigint NOT NULL,
    failed bigint NOT NULL,
    state_bytes bigint NOT NULL,
    counters bigint[] NOT NULL,
    behind boolean NOT NULL,
    stopped_at_resume integer,              -- failed, until registry.resumes differs
    waiting_for text,
    last_error text,
    manifest bigint,                        -- with the tail, where its store stands; NULL from 0.1
    tail integer,
    repair boolean,                         -- is the next load to replay it?
    held timestamptz,                       -- the time of a result that waits for slow producers
    unmatched bigint,
    filled_at timestamptz,                  -- no event looks a table up as of an earlier time
    changes bytea,                          -- by later steps; see src/view/progress_changes.c
    PRIMARY KEY (view, step)
);

CREATE FUNCTION stream_catalog.place(view bigint, OUT "position" timestamptz, OUT due timestamptz,
                                     OUT sequence bigint)
AS 'MODULE_PATHNAME', 'progress_place' LANGUAGE c STABLE STRICT;

CREATE FUNCTION stream_catalog.next_arrival(source bigint, after timestamptz) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'cut_next_arrival' LANGUAGE c STABLE STRICT;

-- What the last change to a view's definition left to do; see src/storage/replacement.h
CREATE TABLE stream_catalog.replacement (
    view bigint PRIMARY KEY,
    transfer "char" NOT NULL,
    sealed timestamptz NOT NULL,
    mixed boolean NOT NULL,
    old_columns integer NOT NULL,
    stale_from integer NOT NULL,
    "position" timestamptz NOT NULL,
    at_mark boolean NOT NULL,
    kept_through timestamptz NOT NULL,
    bound_column integer NOT NULL,
    bound_limit timestamptz NOT NULL,
    sources bigint[] NOT NULL,              -- pairs of an id and a first event
    clock timestamptz,
    refresh boolean
);

CREATE TABLE stream_catalog.reject (
    view bigint,
    number bigint,
    rejected_at timestamptz NOT NULL,
    reason text NOT NULL,
    event jsonb,
    sqlstate text,
    message text NOT NULL,
    source bigint,                          -- these three say which event it is, where known
    ordinal bigint,
    event_time timestamptz,
    call bigint,                            -- a trigger's: the number of the call's first reject,
    data bytea,                             -- and the event, after its layout
    PRIMARY KEY (view, number)
);

CREATE TABLE stream_catalog.trigger (
    id bigint PRIMARY KEY,
    source bigint NOT NULL,
    name name NOT NULL,
    definition regclass NOT NULL,
    paused boolean NOT NULL,
    resumes integer NOT NULL,
    retry_through bigint                    -- the last reject that RETRY has asked for
);

-- A trigger's progress
CREATE TABLE stream_catalog.firing (
    trigger bigint,
    step bigint,
    started boolean NOT NULL,
    after timestamptz NOT NULL,             -- these four are a Place
    event bigint NOT NULL,
    chunk bigint NOT NULL,
    chunk_event bigint NOT NULL,
    calls bigint NOT NULL,
    failed bigint NOT NULL,
    stopped_at_resume integer,              -- failed, until trigger.resumes differs
    awaited bigint NOT NULL,
    last_error text,
    PRIMARY KEY (trigger, step)
);

-- A transaction ahead of a trigger's place, whose events it had as they were sent
CREATE TABLE stream_catalog.chained (
    trigger bigint,
    era bigint,
    xid bigint,
    PRIMARY KEY (trigger, era, xid)
);

CREATE TABLE stream_catalog.consumer (
    source bigint,
    key bigint,                             -- a hash of the name
    step bigint,
    name text NOT NULL,
    owner name NOT NULL,
    after timestamptz NOT NULL,             -- these four are a Place
    event bigint NOT NULL,
    chunk bigint NOT NULL,
    chunk_event bigint NOT NULL,
    moved_at timestamptz NOT NULL,
    PRIMARY KEY (source, key, step)
);

-- What a view's stored state was made for; see src/view/signature.c
CREATE TABLE stream_catalog.signature (
    view bigint,
    node bigint,                            -- its place in the plan
    state integer NOT NULL,                 -- names its parts in the manifest
    replayed boolean NOT NULL,              -- can windows and tables give them again?
    layout text NOT NULL,
    PRIMARY KEY (view, node)
);

-- Operators' state: manifests, tails and runs; see src/store/README.md
CREATE TABLE stream_catalog.chunk (
    view bigint,
    run bigint,
    position bigint,
    data bytea NOT NULL,
    PRIMARY KEY (view, run, position)
) WITH (toast_tuple_target = 8160, autovacuum_analyze_scale_factor = 100);

-- What is wrong with a view; see src/storage/problems.h
CREATE TABLE stream_catalog.problem (
    view bigint,
    kind bigint,
    since timestamptz NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (view, kind)
);

-- The keys that streams remember; see src/key/README.md
CREATE TABLE stream_catalog.key (
    source bigint,
    writer bigint NOT NULL,                 -- stands for the transaction of the key's event
    taken_at timestamptz NOT NULL,
    digest bytea,
    PRIMARY KEY (source, digest)
) WITH (autovacuum_analyze_scale_factor = 100);

-- How far a worker has come in deleting a stream's expired keys
CREATE TABLE stream_catalog.key_sweep (
    source bigint PRIMARY KEY,
    oldest timestamptz NOT NULL,            -- of the keys that it has left
    after bytea                             -- the last digest that it saw; NULL between passes
);

-- The events that statements have skipped, which a worker adds up under writer 0
CREATE TABLE stream_catalog.duplicate (
    source bigint,
    writer bigint,
    number bigint,
    events bigint NOT NULL,
    PRIMARY KEY (source, writer, number)
);

ALTER TABLE stream_catalog.log ALTER data SET STORAGE EXTERNAL;
ALTER TABLE stream_catalog.cut ALTER data SET STORAGE EXTERNAL;
ALTER TABLE stream_catalog.state ALTER data SET STORAGE EXTERNAL;
ALTER TABLE stream_catalog.chunk ALTER data SET STORAGE EXTERNAL;

SELECT pg_catalog.pg_extension_config_dump('stream_catalog.registry', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.input', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.log', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.head', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.cut', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.state', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.progress', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.replacement', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.reject', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.trigger', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.firing', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.chained', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.consumer', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.signature', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.chunk', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.problem', '');

-- The values of enums that are stored under another name than their label; see src/storage/labels.c
CREATE TABLE stream_catalog.label (
    type regtype,
    label name,
    stored text NOT NULL,
    PRIMARY KEY (type, label)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.label', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.key', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.key_sweep', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.duplicate', '');

-- A stream's key is a CHECK constraint that calls one of these; see src/catalog/keydef.h.
CREATE FUNCTION stream.key(VARIADIC "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'keydef_marker' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.key_nulls_not_distinct(VARIADIC "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'keydef_marker' LANGUAGE c IMMUTABLE PARALLEL SAFE;

-- Which of a stream's events it and each of its views have; see src/log/edition.c
CREATE TABLE stream_catalog.edition (
    reader bigint,                          -- a view, or the stream itself
    source bigint,
    number bigint NOT NULL,
    first_event bigint NOT NULL,
    after timestamptz NOT NULL,
    pinned boolean NOT NULL,
    PRIMARY KEY (reader, source)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.edition', '');

-- The chunks that still have the bytes of deleted events; see src/log/erasure.h
CREATE TABLE stream_catalog.erased (
    source bigint,
    era bigint,
    xid bigint,
    chunk bigint,
    edition bigint NOT NULL,
    max_time timestamptz NOT NULL,
    arrival timestamptz NOT NULL,
    high_time timestamptz NOT NULL,
    PRIMARY KEY (source, era, xid, chunk)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.erased', '');

-- A view holds the effects of rows that a source no longer has; see src/storage/kept.c
CREATE TABLE stream_catalog.kept (
    view bigint,
    source bigint,
    PRIMARY KEY (view, source)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.kept', '');
