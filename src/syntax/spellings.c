/*
 * spellings.c
 *	  What users of other systems type, and what to write instead.
 *
 * None of this is accepted: hint.c only adds the advice to an error that is being raised anyway.
 * test_first_attempts.py follows each hint, and doc/coming-from.md has the same advice at length.
 */
#include "postgres.h"

#include "syntax/spellings.h"

#define UNITS "second|seconds|minute|minutes|hour|hours|day|days"

#define BRACKET_HINT \
	"A window follows its stream in brackets: FROM s [TUMBLE 1 HOUR], [HOP 1 HOUR EVERY 5 MINUTES] or [SESSION GAP 10 MINUTES]. Then select and group by window_start or window_end."
#define SUBQUERY_HINT \
	"A window cannot follow a subquery. Write CREATE STREAM name AS the subquery, and put the window after that name."
#define CONNECTOR_HINT \
	"A stream has no connector of its own. Create it without one, and feed it with CREATE CONTINUOUS SOURCE name INTO stream FROM SERVER server WITH (topic = '...')."
#define FINAL_HINT \
	"To get each window's result once, when it closes, write CREATE CONTINUOUS VIEW name WITH (emit = 'final') AS query."
#define CHANGES_HINT \
	"A continuous view needs no EMIT: its table is always current. To record each change, write CREATE CONTINUOUS VIEW name AS SELECT CHANGES(columns) FROM ..."
#define LOOKUP_HINT \
	"Write a plain JOIN: an event sees a table as it was when the event came. To match two streams by event time, use ASOF JOIN."
#define WITHIN_HINT \
	"Bound a join in its condition, as in ON a.id = b.id AND b.ts BETWEEN a.ts AND a.ts + interval '1 hour'."
#define ARRIVAL_HINT \
	"A stream without the option event_time is timed by arrival, and needs no such column. On any other, add ON ARRIVAL to the window, as in [TUMBLE 1 MINUTE ON ARRIVAL]."
#define SUBSCRIBE_HINT \
	"Write CREATE CONTINUOUS VIEW feed WITH (notify = 'channel') AS SELECT CHANGES(*) FROM the view. Then LISTEN, and select the rows past the last stream_seq that you saw."
#define CONTINUOUS_HINT \
	"Write CREATE CONTINUOUS VIEW name AS query, inside DO LANGUAGE cql $$ ... $$. It keeps itself current, and needs no refresh policy."

/* clang-format off */
const Spelling spellings_in_statements[] = {
	/* Our own statements, where the parser does not know them */
	{ERRCODE_SYNTAX_ERROR, "replace ^stream",
	 "Only a CONTINUOUS VIEW can be replaced. Use ALTER STREAM, or drop the stream and create it again."},
	{ERRCODE_SYNTAX_ERROR, "explain|analyze|verbose|) create ^stream|continuous",
	 "To see the plan that a query would get, run SELECT * FROM stream.explain_query('query')."},
	{ERRCODE_SYNTAX_ERROR, "create|replace|alter|drop ^stream|continuous",
	 "Write this statement inside DO LANGUAGE cql $$ ... $$. A client can send it bare if stream_grammar is in shared_preload_libraries."},

	/* Declaring streams */
	{ERRCODE_SYNTAX_ERROR, "watermark ^for",
	 "Write CREATE STREAM name (columns) WITH (event_time = ts, lateness = '5 s'). Only results that are final need the lateness."},
	{ERRCODE_SYNTAX_ERROR, "^as proctime (", ARRIVAL_HINT},
	{ERRCODE_UNDEFINED_FUNCTION, "^proctime (", ARRIVAL_HINT},
	{ERRCODE_UNDEFINED_OBJECT, "^string", "The type of strings is text."},
	{ERRCODE_SYNTAX_ERROR, "varchar|string|int|bigint ^key ,|)",
	 "A stream needs no KEY column: GROUP BY and JOIN take any. Declare a PRIMARY KEY only to refuse repeated events."},

	/* Connectors */
	{ERRCODE_SYNTAX_ERROR, "(|, ^' connector '", CONNECTOR_HINT},
	{ERRCODE_INVALID_PARAMETER_VALUE, "^connector|kafka_topic|value_format =", CONNECTOR_HINT},
	{ERRCODE_SYNTAX_ERROR, "create ^source",
	 "Write CREATE STREAM name (columns), then CREATE CONTINUOUS SOURCE name INTO stream FROM SERVER server WITH (topic = '...'), both inside DO LANGUAGE cql $$ ... $$."},
	{ERRCODE_SYNTAX_ERROR, "create ^sink",
	 "Write CREATE CONTINUOUS SINK name FROM stream INTO SERVER server WITH (topic = '...'), inside DO LANGUAGE cql $$ ... $$."},
	{ERRCODE_SYNTAX_ERROR, "create ^connection",
	 "Install the extension stream_connect, and write CREATE SERVER name FOREIGN DATA WRAPPER kafka OPTIONS (brokers '...')."},

	/* Windows */
	{ERRCODE_SYNTAX_ERROR, "^table ( tumble|hop|session|cumulate (", BRACKET_HINT},
	{ERRCODE_SYNTAX_ERROR, "tumble|hop|session|cumulate ( ^table", BRACKET_HINT},
	{ERRCODE_UNDEFINED_COLUMN, "from|join tumble|hop ( ^*", BRACKET_HINT},
	{ERRCODE_UNDEFINED_FUNCTION,
	 "^tumble|tumble_start|tumble_end|hop|hop_start|hop_end|session|session_start|session_end (",
	 BRACKET_HINT},
	{ERRCODE_SYNTAX_ERROR, "window tumbling|hopping|session ^(", BRACKET_HINT},
	{ERRCODE_SYNTAX_ERROR, ") * ^[", SUBQUERY_HINT},
	{ERRCODE_SYNTAX_ERROR, ") as * ^[", SUBQUERY_HINT},
	{ERRCODE_UNDEFINED_FUNCTION, "^time_bucket (",
	 "Write FROM s [TUMBLE 1 HOUR], or FROM t [TUMBLE 1 HOUR ON ts] for a table, and group by window_start. date_bin('1 hour', ts, '2000-01-01') works too."},
	{ERRCODE_UNDEFINED_FUNCTION, "^time_bucket_gapfill (",
	 "Aggregate in one view. In another, WITH (every = '1 min'), LEFT JOIN it to a generate_series of the times."},
	{ERRCODE_UNDEFINED_FUNCTION, "^mz_now (",
	 "Write now() for the wall clock, or stream.now() for the clock of the view's streams."},

	/* Joins and aggregates */
	{ERRCODE_SYNTAX_ERROR, "^for system_time", LOOKUP_HINT},
	{ERRCODE_SYNTAX_ERROR, "for ^system_time", LOOKUP_HINT},
	{ERRCODE_SYNTAX_ERROR, "^within * " UNITS, WITHIN_HINT},
	{ERRCODE_SYNTAX_ERROR, "within ^* " UNITS, WITHIN_HINT},
	{ERRCODE_UNDEFINED_FUNCTION, "^last|latest_by_offset (",
	 "For each key's latest row, write SELECT DISTINCT ON (key) ... ORDER BY key, ts DESC. Beside other aggregates, write (array_agg(value ORDER BY ts DESC))[1]."},
	{ERRCODE_UNDEFINED_FUNCTION, "^first|earliest_by_offset (",
	 "For each key's earliest row, write SELECT DISTINCT ON (key) ... ORDER BY key, ts. Beside other aggregates, write (array_agg(value ORDER BY ts))[1]."},

	/* Output.  EMIT is taken for an alias if it follows the name of a stream. */
	{ERRCODE_SYNTAX_ERROR, "^emit on|final", FINAL_HINT},
	{ERRCODE_SYNTAX_ERROR, "emit ^on|final", FINAL_HINT},
	{ERRCODE_SYNTAX_ERROR, "^emit changes", CHANGES_HINT},
	{ERRCODE_SYNTAX_ERROR, "emit ^changes", CHANGES_HINT},
	{ERRCODE_SYNTAX_ERROR, "^subscribe", SUBSCRIBE_HINT},
	{ERRCODE_SYNTAX_ERROR, "create materialized ^table", CONTINUOUS_HINT},
	{0}};

/* PostgreSQL's error for these has no position, so the patterns are matched in its message. */
const Spelling spellings_of_parameters[] = {
	{ERRCODE_INVALID_PARAMETER_VALUE, "^timescaledb", CONTINUOUS_HINT},
	{ERRCODE_INVALID_PARAMETER_VALUE, "^continuous",
	 "A materialized view cannot become continuous. Write CREATE CONTINUOUS VIEW new_name AS its query, inside DO LANGUAGE cql $$ ... $$. Then drop the old view, and rename the new one."},
	{ERRCODE_INVALID_PARAMETER_VALUE, "^connector|kafka_topic", CONNECTOR_HINT},
	{0}};
/* clang-format on */

const char spelling_window_hint[] =
	"A window belongs in the query of CREATE CONTINUOUS VIEW. In any other, write WHERE ts > now() - interval '5 min', or FROM stream.window(NULL::s, interval '5 min').";
