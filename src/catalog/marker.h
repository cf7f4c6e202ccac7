/*
 * marker.h
 *	  How a continuous query is spelled in plain SQL.
 *
 * A continuous view's query is stored as an ordinary view, so that
 * dependencies, renames and dumps come from PostgreSQL.  Calls of marker
 * functions stand for what SQL cannot say.  The whole is wrapped as
 *
 *		SELECT * FROM (query) query
 *		WHERE stream.continuous(table, operator, options, settings)
 *
 * and a window is a join with one row, which has columns only if the window
 * adds some:
 *
 *		(trades JOIN (SELECT) w ON stream.over_range('5 min', NULL)) trades
 *		(trades JOIN stream.bounds() w ON stream.over_hop('1 min', '1 min')) trades
 *
 * What modifies a window follows its marker, after AND.  The condition of an
 * ASOF JOIN is the argument of stream.asof().
 *
 * A column that a window's bounds would clash with gets another name, by an alias
 * within the join.
 *
 * Dumps contain this spelling, so it is a stored format.
 */
#ifndef STREAM_CATALOG_MARKER_H
#define STREAM_CATALOG_MARKER_H

#include "nodes/parsenodes.h"

#define MARKER_CONTINUOUS "continuous"
#define MARKER_UNBOUNDED "over_unbounded"
#define MARKER_NOW "over_now"
#define MARKER_RANGE "over_range"
#define MARKER_ROWS "over_rows"
#define MARKER_PARTITION "over_partition"
#define MARKER_HOP "over_hop"
#define MARKER_SESSION "over_session"
#define MARKER_BETWEEN "over_between"
#define MARKER_ALL "over_all" /* no window, for SAMPLE alone */
#define MARKER_ZONE "in_zone"
#define MARKER_OFFSET "offset_by"
#define MARKER_COLUMN "on_column"
#define MARKER_ARRIVAL "on_arrival"
#define MARKER_FILTER "keeping"
#define MARKER_SAMPLE "sampled"
#define MARKER_ASOF "asof"
#define MARKER_TAU "now"
#define MARKER_BOUNDS "bounds"

extern FuncCall *marker_make_call(const char *marker, List *arguments, int location);
extern Node *marker_make_literal(const char *value, const char *type, int location);
extern bool function_is_written_in_c(Oid function);
extern bool marker_is_function(Oid function, const char *name);
extern bool marker_is_call(const Node *node, const char *marker);
extern bool marker_is_any_call(const Node *node);
extern Const *marker_argument(const FuncExpr *call, int index);

#endif
