/*
 * grammar.c
 *	  Loading stream_grammar, the optional library for bare statements.
 *
 * It shares no code or state with the extension's library, and reaches it only
 * through DO LANGUAGE cql.  doc/bare-statements.md has the design.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"

#include "grammar/bare.h"
#include "grammar/redirect.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static bool parser_reached;

static List *
on_parse(const char *text, RawParseMode mode)
{
	parser_reached = true;
	return mode == RAW_PARSE_DEFAULT ? bare_parse(text) : raw_parser(text, mode);
}

/* The one call that matters may have been inlined, while others were not. */
static bool
clients_reach_us(void)
{
	pg_parse_query("");
	return parser_reached;
}

void
_PG_init(void)
{
	const char *obstacle = "The library was not loaded through shared_preload_libraries.";

	if (process_shared_preload_libraries_in_progress)
		obstacle =
			redirect_calls((AnyFunction) raw_parser, (AnyFunction) on_parse, clients_reach_us);

	/* Where processes are not forked, each loads us again, and has nothing new to say. */
	if (obstacle == NULL)
		bare_run_init();
	else if (!IsUnderPostmaster || !process_shared_preload_libraries_in_progress)
		ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stream_grammar could not attach to the parser"),
				errdetail_internal("%s", obstacle),
				errhint("Write the statements inside DO LANGUAGE cql $$ ... $$."));
}
