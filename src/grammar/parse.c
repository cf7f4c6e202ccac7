/*
 * parse.c
 *	  Parsing a text that has our statements among PostgreSQL's.
 *
 * In a copy of the text each of ours is overwritten with DO '...', and the
 * parser reads that copy.  Nothing moves, so the other statements' locations
 * and errors are right as they come.  Each DO then gets the text that it hid.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "grammar/bare.h"

#define STAND_IN "DO '"
#define STAND_IN_QUOTE 3 /* the offset of its quote */

/*
 * Locations count bytes, and error positions count characters.  The stand-in
 * has as many of both as the statement, since it keeps whatever is not ASCII.
 * The statement's first two words make room for the DO and the quotes.
 */
static void
write_stand_in(char *target, const char *statement, int length)
{
	int used = strlen(STAND_IN);

	memset(target, ' ', length);
	memcpy(target, STAND_IN, used);
	for (int i = 0; i < length; i++)
		if (IS_HIGHBIT_SET(statement[i]))
			target[used++] = statement[i];
	target[length - 1] = '\'';
}

/* If the node is the statement's stand-in, make it the statement. */
static bool
fill_stand_in(Node *node, const char *text, const BareStatement *statement)
{
	DoStmt *block = (DoStmt *) node;

	if (!IsA(node, DoStmt) ||
		linitial_node(DefElem, block->args)->location != statement->start + STAND_IN_QUOTE)
		return false;
	block->args = list_make2(
		makeDefElem("as", (Node *) makeString(pnstrdup(text + statement->start, statement->length)),
					statement->start),
		makeDefElem("language", (Node *) makeString(pstrdup(BARE_LANGUAGE)), -1));
	return true;
}

/* A stand-in that is not in the parser's list was inside BEGIN ATOMIC.  Let the parser object. */
static void
refuse_nested(char *copy, const char *text, const BareStatement *statement)
{
	memcpy(copy + statement->start, text + statement->start, statement->length);
	raw_parser(copy, RAW_PARSE_DEFAULT);
	elog(ERROR, "the parser accepted a bare statement");
}

List *
bare_parse(const char *text)
{
	List *ours = bare_find(text);
	int filled = 0;
	List *parsed;
	ListCell *cell;
	char *copy;

	if (ours == NIL)
		return raw_parser(text, RAW_PARSE_DEFAULT);

	copy = pstrdup(text);
	foreach(cell, ours)
	{
		const BareStatement *statement = lfirst(cell);

		write_stand_in(copy + statement->start, text + statement->start, statement->length);
	}

	parsed = raw_parser(copy, RAW_PARSE_DEFAULT);
	foreach(cell, parsed)
		if (filled < list_length(ours) &&
			fill_stand_in(lfirst_node(RawStmt, cell)->stmt, text, list_nth(ours, filled)))
			filled++;

	if (filled < list_length(ours))
		refuse_nested(copy, text, list_nth(ours, filled));
	return parsed;
}
