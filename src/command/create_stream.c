/*
 * create_stream.c
 *	  CREATE STREAM, which is parsed as CREATE TABLE and makes a foreign table.
 */
#include "postgres.h"

#include "catalog/options.h"
#include "catalog/ready.h"
#include "command/command.h"
#include "command/like.h"
#include "command/stream_key.h"
#include "command/stream_table.h"
#include "command/target.h"
#include "log/append.h"
#include "storage/registry.h"

#define STREAM_HINT "Write CREATE STREAM name (columns) WITH (options), or AS a query."

/* Is this CREATE STREAM ... AS?  If not, check that nothing but WITH follows the columns. */
static bool
is_derived(const Statement *statement, const Token *token)
{
	while (token->kind != TOKEN_END && !token_is(token, "(") && !token_is(token, "as"))
		token++;
	for (int i = 0; i < 2 && token_is(token, "(") && token_closing(token)->kind != TOKEN_END; i++)
	{
		token = token_closing(token) + 1;
		token += i == 0 && token_is(token, "with");
	}
	if (token_is(token, "as"))
		return true;
	if (token->kind != TOKEN_END && !token_is(token, "("))
		statement_syntax_error(statement, token, STREAM_HINT);
	return false;
}

static void
check_elements(const Statement *statement, const CreateStmt *create)
{
	ListCell *cell;

	if (create->ofTypename != NULL || create->partbound != NULL)
		statement_syntax_error(statement, statement->tokens + 2, STREAM_HINT);
	foreach(cell, create->tableElts)
	{
		const Node *element = lfirst(cell);

		if (IsA(element, Constraint))
			stream_table_check_constraint(statement, (const Constraint *) element);
	}
}

void
command_create_stream(Statement *statement)
{
	CreateStmt *create;
	List *likes;
	List *keys;
	Oid relid;

	if (is_derived(statement, statement->tokens + 2))
	{
		command_create_view(statement, true);
		return;
	}
	statement_overwrite(statement, statement->tokens + 1, statement->tokens + 1, "TABLE");
	create = castNode(CreateStmt, statement_parse(statement, STREAM_HINT));
	check_elements(statement, create);
	options_check_stream(statement->pstate, create->options, false, false);
	if (target_skips_existing(create->relation, create->if_not_exists, statement))
		return;

	likes = like_expand(statement, create);
	keys = stream_key_extract(&create->tableElts);
	relid = stream_table_create(statement, create);
	like_finish(statement, create, relid, likes);
	registry_add((Registration){.kind = KIND_STREAM, .relation = relid});
	ready_create();
	stream_key_add(statement, relid, keys);
	stream_key_check_options(statement, relid, create->options);
	log_append_definitions_changed();
}
