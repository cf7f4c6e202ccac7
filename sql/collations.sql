-- Grouping, ordering and partitioning follow a column's collation.
CREATE SCHEMA collations;
SET search_path = collations, public;

SELECT NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')
       OR getdatabaseencoding() <> 'UTF8' AS skip \gset
\if :skip
DROP SCHEMA collations;
\quit
\endif

CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
DO LANGUAGE cql $$
  CREATE STREAM s (k text COLLATE caseless, word text COLLATE "und-x-icu");
  CREATE CONTINUOUS VIEW grouped AS SELECT k, count(*) FROM s [ROWS 4] GROUP BY k;
  CREATE CONTINUOUS VIEW latest AS SELECT k, word FROM s [PARTITION BY k ROWS 1];
  CREATE CONTINUOUS VIEW extremes AS
    SELECT min(word), max(word), min(word COLLATE "C") AS min_c, count(DISTINCT k),
           string_agg(word, '' ORDER BY word) FROM s [ROWS 4];
$$;
INSERT INTO s VALUES ('abc', 'A'), ('ABC', 'Z'), ('x', 'é');
CALL sync();
CALL reload_views();
INSERT INTO s VALUES ('Abc', 'b'), ('X', 'C');
CALL sync();
SELECT lower(k COLLATE "C"), count FROM grouped ORDER BY 1;
SELECT * FROM latest ORDER BY k;
TABLE extremes;
SELECT count FROM grouped WHERE k = 'aBC';

CALL drop_schema('collations');
