/*
 * hint.c
 *	  A hint for those who type our statements outside a cql block.
 *
 * The only hook that sees a syntax error is the one for the log, which runs
 * before the client is told.  PostgreSQL does not promise to pass on what is
 * added there, and skips the hook for errors that it does not log; either way
 * only the hint is lost.  We must not raise an error here, so we look at the
 * bytes around the error's position rather than run the scanner.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "parser/scansup.h"
#include "tcop/tcopprot.h"

#include "syntax/hint.h"

static emit_log_hook_type next_emit_log;

static bool
is_name_byte(char byte)
{
	return isalnum((unsigned char) byte) || byte == '_' || byte == '$' || IS_HIGHBIT_SET(byte);
}

static bool
word_is_at(const char *at, const char *word)
{
	return pg_strncasecmp(at, word, strlen(word)) == 0 && !is_name_byte(at[strlen(word)]);
}

static const char *
previous_word(const char *text, const char *at)
{
	while (at > text && scanner_isspace(at[-1]))
		at--;
	while (at > text && is_name_byte(at[-1]))
		at--;
	return at;
}

/* The parser stops at STREAM or CONTINUOUS, the first word that it does not know.  Else NULL. */
static const char *
hint_at(const char *text, int position)
{
	const char *noun;
	const char *verb;

	if (text == NULL || position <= 0)
		return NULL;
	noun = text + pg_mbcharcliplen(text, strlen(text), position - 1);
	verb = previous_word(text, noun);

	if (word_is_at(verb, "replace") && word_is_at(noun, "stream"))
		return "Only a CONTINUOUS VIEW can be replaced. Use ALTER STREAM, or drop the stream and create it again.";
	if ((word_is_at(verb, "create") || word_is_at(verb, "replace") || word_is_at(verb, "alter") ||
		 word_is_at(verb, "drop")) &&
		(word_is_at(noun, "stream") || word_is_at(noun, "continuous")))
		return "Write this statement inside DO LANGUAGE cql $$ ... $$. A client can send it bare if "
			   "stream_grammar is in shared_preload_libraries.";
	return NULL;
}

static void
on_log(ErrorData *error)
{
	const char *hint;

	if (error->elevel == ERROR && error->sqlerrcode == ERRCODE_SYNTAX_ERROR &&
		error->hint == NULL &&
		((hint = hint_at(debug_query_string, error->cursorpos)) != NULL ||
		 (hint = hint_at(error->internalquery, error->internalpos)) != NULL))
		error->hint = MemoryContextStrdup(error->assoc_context, hint);
	if (next_emit_log != NULL)
		next_emit_log(error);
}

void
hint_init(void)
{
	next_emit_log = emit_log_hook;
	emit_log_hook = on_log;
}
