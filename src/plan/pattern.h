/*
 * pattern.h
 *	  MATCH_RECOGNIZE: its spelling in plain SQL, and its plan.
 *
 * The clause is stored as a subquery, with markers as in catalog/marker.h:
 *
 *		SELECT columns and measures FROM input
 *		WHERE stream.match_recognize(pattern, per_match, skip, skip_variable, within)
 *		  AND stream.match_partition(column) ...
 *		  AND stream.match_order(column, descending, nulls_first) ...
 *		  AND stream.match_define(variable, condition) ...
 *
 * A bare column is that of the row in hand.  A.x, FIRST, LAST and PREV are all
 *
 *		stream.match_value(variable, final, from_first, rows_inward, rows_back, x)
 *
 * An aggregate is a subquery, which its filter ties it to, so that it may stand
 * in WHERE and does not group the level around it:
 *
 *		(SELECT sum(x) FILTER (WHERE r) FROM stream.match_rows(variable, final) r)
 *
 * A NULL variable means all rows.  Dumps contain this, so it is a stored format.
 */
#ifndef STREAM_PLAN_PATTERN_H
#define STREAM_PLAN_PATTERN_H

#include "pattern/matcher.h"
#include "plan/plan.h"

#define MARKER_MATCH "match_recognize"
#define MARKER_MATCH_PARTITION "match_partition"
#define MARKER_MATCH_ORDER "match_order"
#define MARKER_MATCH_DEFINE "match_define"
#define MARKER_MATCH_VALUE "match_value"
#define MARKER_MATCH_ROWS "match_rows"
#define MARKER_MATCH_CLASSIFIER "match_classifier"
#define MARKER_MATCH_NUMBER "match_number"

/* The most rows that one match may span, and that PREV may go back */
#define MAX_MATCH_ROWS 100000

typedef enum PerMatch
{
	PER_MATCH_ONE,
	PER_MATCH_ALL,
	PER_MATCH_ALL_OMIT_EMPTY,
	NUM_PER_MATCH
} PerMatch;

typedef enum Skip
{
	SKIP_PAST_LAST,
	SKIP_TO_NEXT,
	SKIP_TO_FIRST,
	SKIP_TO_LAST,
	NUM_SKIPS
} Skip;

/* As the markers spell them */
extern const char *const per_match_names[NUM_PER_MATCH];
extern const char *const skip_names[NUM_SKIPS];

typedef enum ReferenceKind
{
	REFERENCE_OWN, /* a column of the row in hand */
	REFERENCE_VALUE,
	REFERENCE_AGGREGATE,
	REFERENCE_CLASSIFIER, /* of the row that another reference is reading */
	REFERENCE_NUMBER
} ReferenceKind;

/* Something that an expression takes from a match */
typedef struct Reference
{
	ReferenceKind kind;
	Oid type;
	int variable;
	bool final;
	bool from_first;
	int inward;
	int back;
	Expr *value; /* over one row; or an Aggref */
} Reference;

/* In its expressions, the Param numbered n stands for the nth reference. */
typedef struct PatternNode
{
	PlanNode node;
	const char *pattern;
	MatchRules rules;
	PerMatch per_match;
	Skip skip;
	int skip_variable;
	int64 within; /* 0: no limit */

	Bitmapset *partition;
	TimeColumn time;
	int nkeys; /* the sort keys after the time */
	SortKey *keys;

	List *conditions; /* by variable; NULL where there is none */
	List *targets;
	List *references;
	int back;	   /* the furthest that PREV goes */
	bool numbered; /* MATCH_NUMBER is used */
	bool can_fail;
} PatternNode;

/* pattern_read.c: the clause with its expressions still in the query's terms */
typedef struct PatternClause
{
	PatternNode *plan;
	List *partition; /* expressions */
	List *order;	 /* calls of the marker */
} PatternClause;

extern PatternClause pattern_read(const Query *query, ParseState *pstate);

#endif
