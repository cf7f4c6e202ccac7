\echo Use "CREATE EXTENSION stream" to load this file. \quit

-- Loading the library refuses, with the fix, unless it was preloaded.
LOAD 'MODULE_PATHNAME';

-- Any role may have made the schema "stream" first. Nothing in it may stand in for
-- a name in this script, and no such role may put anything beside our objects later.
SET LOCAL search_path = pg_catalog, pg_temp;

DO $$
DECLARE
    grantee text;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace n,
                          aclexplode(coalesce(n.nspacl, acldefault('n', n.nspowner))) a
                   WHERE n.nspname = 'stream'
                     AND (a.privilege_type = 'CREATE'
                          AND a.grantee NOT IN (SELECT oid FROM pg_roles WHERE rolsuper)
                          OR n.nspowner NOT IN (SELECT oid FROM pg_roles WHERE rolsuper))) THEN
        RETURN;
    END IF;
    IF EXISTS (SELECT FROM pg_depend
               WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'stream'::regnamespace
                 AND classid <> 'pg_extension'::regclass) THEN
        RAISE 'schema "stream" is in use by a role that is not a superuser'
        USING ERRCODE = 'duplicate_schema',
              HINT = 'Rename that schema, and CREATE EXTENSION will make its own.';
    END IF;
    RAISE WARNING 'schema "stream" now belongs to %, and no other role may create in it', current_user;
    ALTER SCHEMA stream OWNER TO CURRENT_USER;
    FOR grantee IN SELECT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
                   FROM pg_namespace n, aclexplode(n.nspacl) a
                   WHERE n.nspname = 'stream' AND a.grantee <> n.nspowner LOOP
        EXECUTE 'REVOKE CREATE ON SCHEMA stream FROM ' || grantee || ' CASCADE';
    END LOOP;
END
$$;

GRANT USAGE ON SCHEMA stream TO PUBLIC;

