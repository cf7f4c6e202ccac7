CREATE EXTENSION stream;

-- Event times are written and shown as seconds since a Monday's midnight.
CREATE FUNCTION t(seconds float8) RETURNS timestamptz LANGUAGE sql IMMUTABLE
RETURN to_timestamp(1704067200 + seconds);
CREATE FUNCTION sec(moment timestamptz) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN extract(epoch FROM moment) - 1704067200;

-- Wait for the views, printing nothing.
CREATE PROCEDURE sync() LANGUAGE plpgsql AS $$ BEGIN PERFORM stream.sync('20 s'); END $$;

CREATE PROCEDURE cql(block text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('DO LANGUAGE cql %L', block);
END $$;

-- What a statement raises. Its effects are undone either way.
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  CALL public.cql(statement);
  RAISE SQLSTATE 'UNDO0';
EXCEPTION
  WHEN SQLSTATE 'UNDO0' THEN RETURN 'accepted';
  WHEN OTHERS THEN RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- The rows that only one of two queries gives, compared as printed.
CREATE FUNCTION differences(actual text, expected text) RETURNS SETOF text
LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY EXECUTE format($q$
    WITH a AS (SELECT ROW(q.*)::text r FROM (%s) q), e AS (SELECT ROW(q.*)::text r FROM (%s) q)
    SELECT 'extra ' || r FROM (TABLE a EXCEPT ALL TABLE e) d UNION ALL
    SELECT 'missing ' || r FROM (TABLE e EXCEPT ALL TABLE a) d ORDER BY 1$q$, actual, expected);
END $$;

-- Make the schema's views forget what they hold in memory.
CREATE PROCEDURE reload_views() LANGUAGE plpgsql AS $$
DECLARE
  action text;
  view regclass;
BEGIN
  FOREACH action IN ARRAY '{PAUSE,RESUME}'::text[] LOOP
    FOR view IN SELECT name FROM stream.views LOOP
      CALL public.cql(format('ALTER CONTINUOUS VIEW %s %s', view, action));
    END LOOP;
    COMMIT;
  END LOOP;
END $$;

CREATE PROCEDURE drop_schema(name text) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
  EXECUTE format('DROP SCHEMA %I CASCADE', name);
END $$;
