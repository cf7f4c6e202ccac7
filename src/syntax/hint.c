/*
 * hint.c
 *	  Hints for those who type another system's SQL, or ours outside a cql block.
 *
 * An error is matched against spellings.c by its SQLSTATE and the words around its position.  We
 * must not raise another meanwhile, so we look at bytes rather than run the scanner.
 *
 * In a cql block, command/block.c asks, and the answer replaces any hint.  Outside one, the only
 * hook that sees a syntax error is the one for the log, which runs before the client is told.
 * PostgreSQL does not promise to pass on what is added there, and skips the hook for errors that it
 * does not log; either way only the hint is lost.  There we never replace PostgreSQL's own hint,
 * since the statement may have nothing to do with us.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "parser/scansup.h"
#include "tcop/tcopprot.h"

#include "syntax/hint.h"
#include "syntax/spellings.h"

#define WINDOW_WORDS "range|rows|partition|tumble|hop|session|since|between|now|unbounded"
#define UNKNOWN_PARAMETER "unrecognized parameter "

static emit_log_hook_type next_emit_log;

static bool
is_name_byte(char byte)
{
	return isalnum((unsigned char) byte) || byte == '_' || byte == '$' || IS_HIGHBIT_SET(byte);
}

/* A "word" is a run of name bytes, or any one other byte.  The end of the text is an empty one. */
static size_t
word_length(const char *at)
{
	size_t length = 0;

	while (is_name_byte(at[length]))
		length++;
	return length == 0 && *at != '\0' ? 1 : length;
}

static const char *
next_word(const char *at)
{
	at += word_length(at);
	while (scanner_isspace(*at))
		at++;
	return at;
}

/* NULL if there is none */
static const char *
previous_word(const char *text, const char *at)
{
	while (at > text && scanner_isspace(at[-1]))
		at--;
	if (at-- == text)
		return NULL;
	while (at > text && is_name_byte(*at) && is_name_byte(at[-1]))
		at--;
	return at;
}

/* Is the word at "at" one of the alternatives, which end at a space? */
static bool
word_is(const char *at, const char *alternatives)
{
	for (;; alternatives++)
	{
		size_t length = strcspn(alternatives, "| ");

		if (*alternatives == '*' ||
			(length == word_length(at) && pg_strncasecmp(at, alternatives, length) == 0))
			return true;
		if (*(alternatives += length) != '|')
			return false;
	}
}

static bool
matches(const char *pattern, const char *text, const char *at)
{
	Assert(strchr(pattern, '^') != NULL);
	for (const char *byte = pattern; *byte != '^'; byte++)
		if (*byte == ' ' && (at = previous_word(text, at)) == NULL)
			return false;
	for (; word_is(at, pattern + (*pattern == '^')); pattern++, at = next_word(at))
		if ((pattern = strchr(pattern, ' ')) == NULL)
			return true;
	return false;
}

static const char *
find_hint(const Spelling *spelling, int sqlerrcode, const char *text, const char *at)
{
	while (spelling->pattern != NULL &&
		   (spelling->sqlerrcode != sqlerrcode || !matches(spelling->pattern, text, at)))
		spelling++;
	return spelling->hint;
}

/* The hint for an error that points at a byte of a text, or NULL */
const char *
hint_for_error(int sqlerrcode, const char *text, const char *at)
{
	return find_hint(spellings_in_statements, sqlerrcode, text, at);
}

/*
 * Is a syntax error at, in or just after a window?  The parser takes a window for a subscript, and
 * so may stop anywhere in it.
 */
static bool
is_at_window(const char *text, const char *at)
{
	const char *before = previous_word(text, at);

	if (before != NULL && *before == ']')
		at = before;
	while (at != NULL && *at != '[')
		if ((at = previous_word(text, at)) != NULL && (*at == ']' || *at == ';'))
			return false;
	return at != NULL && word_is(next_word(at), WINDOW_WORDS);
}

/* Other systems' continuous queries are materialized views, so we may add to a hint in one. */
static bool
is_in_materialized_view(const char *text, const char *at)
{
	while (at != NULL && *at != ';' && !matches("create ^materialized view", text, at))
		at = previous_word(text, at);
	return at != NULL && *at != ';';
}

/* "position" counts characters, from 1. */
static const char *
hint_at(const ErrorData *error, const char *text, int position)
{
	const char *hint;
	const char *at;

	if (text == NULL || position <= 0)
		return NULL;
	at = text + pg_mbcharcliplen(text, strlen(text), position - 1);
	hint = hint_for_error(error->sqlerrcode, text, at);
	if (hint == NULL && error->sqlerrcode == ERRCODE_SYNTAX_ERROR && is_at_window(text, at))
		hint = spelling_window_hint;
	if (hint == NULL || error->hint == NULL)
		return hint;
	return strcmp(error->hint, hint) != 0 && is_in_materialized_view(text, at)
			   ? psprintf("%s\nIf you mean CREATE CONTINUOUS VIEW: %s", error->hint, hint)
			   : NULL;
}

/* For a storage parameter that PostgreSQL does not know, in whatever language it says so */
static const char *
hint_for_parameter(const ErrorData *error)
{
	const char *hint = NULL;

	if (error->hint != NULL || error->message == NULL || error->message_id == NULL ||
		strncmp(error->message_id, UNKNOWN_PARAMETER, strlen(UNKNOWN_PARAMETER)) != 0)
		return NULL;
	for (const char *at = error->message; *at != '\0' && hint == NULL; at = next_word(at))
		hint = find_hint(spellings_of_parameters, error->sqlerrcode, error->message, at);
	return hint;
}

static void
on_log(ErrorData *error)
{
	const char *hint;

	if (error->elevel == ERROR &&
		((hint = hint_at(error, debug_query_string, error->cursorpos)) != NULL ||
		 (hint = hint_at(error, error->internalquery, error->internalpos)) != NULL ||
		 (hint = hint_for_parameter(error)) != NULL))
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
