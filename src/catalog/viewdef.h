/*
 * viewdef.h
 *	  A continuous view's definition, as read from the view that stores it.
 */
#ifndef STREAM_CATALOG_VIEWDEF_H
#define STREAM_CATALOG_VIEWDEF_H

#include "catalog/options.h"

typedef enum OutputKind
{
	OUTPUT_TABLE,
	OUTPUT_ISTREAM,
	OUTPUT_DSTREAM,
	OUTPUT_RSTREAM,
	OUTPUT_CHANGES,
	NUM_OUTPUT_KINDS
} OutputKind;

extern const char *const output_kind_names[NUM_OUTPUT_KINDS];

typedef struct ViewDef
{
	Oid table;
	Oid owner;
	bool makes_stream; /* the table is a derived stream */
	OutputKind output;
	ContinuousOptions options;
	List *stored_options; /* the DefElems that they were read from */
	List *settings;		  /* DefElems: the settings at the moment of creation */
	Query *query;
} ViewDef;

extern List *viewdef_current_settings(void);
extern List *viewdef_read_settings(Datum array);
extern SelectStmt *viewdef_wrap(Node *query, const ViewDef *view);
extern Query *viewdef_stored_query(Oid relid);
extern CommitChoice viewdef_commit(Oid definition);
extern void viewdef_set_options(Oid definition, List *options);
extern ViewDef *viewdef_read(Oid definition);
extern List *viewdef_relations(Oid definition, bool through_views);

static inline bool
viewdef_appends(const ViewDef *view)
{
	return view->output != OUTPUT_TABLE || view->makes_stream;
}

/* Can it take back whatever it has shown? */
static inline bool
viewdef_corrects(const ViewDef *view)
{
	return (view->output == OUTPUT_TABLE || view->output == OUTPUT_CHANGES) &&
		   !view->makes_stream && !view->options.emit_final;
}

/* Does it show nothing until the streams that it reads by time have given it a clock? */
static inline bool
viewdef_awaits_clock(const ViewDef *view)
{
	return viewdef_appends(view) && (!viewdef_corrects(view) || view->options.has_grace);
}

/* For how long an event waits for the row that it looks up */
static inline int64
viewdef_lookup_wait(const ViewDef *view)
{
	if (view->options.lookup_wait >= 0)
		return view->options.lookup_wait;
	return viewdef_corrects(view) ? USECS_PER_MINUTE : 0;
}

/* How many columns the kind of output adds to the query's */
static inline int
viewdef_added_columns(const ViewDef *view)
{
	return view->output == OUTPUT_TABLE ? 0 : view->output == OUTPUT_CHANGES ? 3 : 2;
}

/*
 * The position in the view's table of a column of its query; both count from 0.  The columns that
 * the output adds come after the query's original columns, and before any that a replacement has
 * added.
 */
static inline int
viewdef_place(const ViewDef *view, int column)
{
	return column + (column >= view->options.first_columns ? viewdef_added_columns(view) : 0);
}

static inline int
viewdef_added_place(const ViewDef *view, int ncolumns)
{
	return Min(ncolumns, view->options.first_columns);
}

#endif
