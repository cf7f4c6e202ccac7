/*
 * viewdef.h
 *	  A continuous view's definition, as read from the view that stores it.
 */
#ifndef STREAM_VIEWDEF_H
#define STREAM_VIEWDEF_H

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
extern SelectStmt *viewdef_wrap(Node *query, const ViewDef *view);
extern void viewdef_set_options(Oid definition, List *options);
extern ViewDef *viewdef_read(Oid definition);
extern List *viewdef_relations(Oid definition, bool through_views);
extern void viewdef_apply_settings(const ViewDef *view);

static inline bool
viewdef_appends(const ViewDef *view)
{
	return view->output != OUTPUT_TABLE || view->makes_stream;
}

#endif
