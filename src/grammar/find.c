/*
 * find.c
 *	  Finding our statements in a text, by their first words.
 *
 * No statement of PostgreSQL's begins with these words.  Every text that the
 * server parses comes through here, so a quick look at its bytes comes first,
 * and spares nearly all of them a second scan.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "miscadmin.h"
#include "parser/scanner.h"
#include "parser/scansup.h"

#include "grammar/bare.h"

#define MAX_WORDS 4

typedef struct Opening
{
	const char *words[MAX_WORDS];
	CommandTag tag; /* The server's list of tags is closed, so this is the nearest. */
} Opening;

/* The first match counts.  What may follow CONTINUOUS is for the handler to say. */
static const Opening openings[] = {
	{{"create", "stream"}, CMDTAG_CREATE_FOREIGN_TABLE},
	{{"alter", "stream"}, CMDTAG_ALTER_FOREIGN_TABLE},
	{{"drop", "stream"}, CMDTAG_DROP_FOREIGN_TABLE},
	{{"create", "continuous", "trigger"}, CMDTAG_CREATE_TRIGGER},
	{{"alter", "continuous", "trigger"}, CMDTAG_ALTER_TRIGGER},
	{{"drop", "continuous", "trigger"}, CMDTAG_DROP_TRIGGER},
	{{"create", "continuous", "source"}, CMDTAG_CREATE_FOREIGN_TABLE},
	{{"alter", "continuous", "source"}, CMDTAG_ALTER_FOREIGN_TABLE},
	{{"drop", "continuous", "source"}, CMDTAG_DROP_FOREIGN_TABLE},
	{{"create", "continuous", "sink"}, CMDTAG_CREATE_FOREIGN_TABLE},
	{{"alter", "continuous", "sink"}, CMDTAG_ALTER_FOREIGN_TABLE},
	{{"drop", "continuous", "sink"}, CMDTAG_DROP_FOREIGN_TABLE},
	{{"create", "continuous"}, CMDTAG_CREATE_VIEW},
	{{"create", "or", "replace", "continuous"}, CMDTAG_CREATE_VIEW},
	{{"alter", "continuous"}, CMDTAG_ALTER_VIEW},
	{{"drop", "continuous"}, CMDTAG_DROP_VIEW},
};

/* Does the text begin with these letters, given in lower case? */
static inline bool
begins(const char *text, const char *letters)
{
	while (*letters != '\0')
		if ((*text++ | 0x20) != *letters++)
			return false;
	return true;
}

/* Is there a verb that STREAM or CONTINUOUS follows, or a comment, which may hide them? */
static bool
may_have_opening(const char *text)
{
	for (const char *at = text; *at != '\0'; at++)
	{
		const char *next;

		if (begins(at, "create"))
			next = at + strlen("create");
		else if (begins(at, "replace"))
			next = at + strlen("replace");
		else if (begins(at, "alter"))
			next = at + strlen("alter");
		else if (begins(at, "drop"))
			next = at + strlen("drop");
		else
			continue;

		while (scanner_isspace(*next))
			next++;
		if (begins(next, "stream") || begins(next, "continuous") || strncmp(next, "--", 2) == 0 ||
			strncmp(next, "/*", 2) == 0)
			return true;
	}
	return false;
}

static const Opening *
match_opening(char words[MAX_WORDS][NAMEDATALEN], int count)
{
	for (const Opening *opening = openings; opening < openings + lengthof(openings); opening++)
	{
		int i = 0;

		while (i < count && opening->words[i] != NULL &&
			   pg_strcasecmp(words[i], opening->words[i]) == 0)
			i++;
		if (i == MAX_WORDS || opening->words[i] == NULL)
			return opening;
	}
	return NULL;
}

/*
 * Read through a semicolon outside parentheses, and add the statement to the
 * list if it is ours.  Returns false at the end of the text.
 */
static bool
scan_statement(core_yyscan_t scanner, const core_yy_extra_type *extra, List **found)
{
	char words[MAX_WORDS][NAMEDATALEN];
	const Opening *opening;
	core_YYSTYPE value;
	YYLTYPE location;
	int count = 0;
	int depth = 0;
	int start = 0;
	int code;

	while ((code = core_yylex(&value, &location, scanner)) != 0 && (code != ';' || depth > 0))
	{
		CHECK_FOR_INTERRUPTS();
		depth += (code == '(') - (code == ')');
		if (count == 0)
			start = location;

		/* The scanner ends the token with a zero byte.  A quoted one keeps its quotes. */
		if (count < MAX_WORDS)
			strlcpy(words[count++], extra->scanbuf + location, NAMEDATALEN);
	}

	if ((opening = match_opening(words, count)) != NULL)
	{
		BareStatement *statement = palloc(sizeof(BareStatement));

		statement->start = start;
		statement->length = (code == 0 ? (int) extra->scanbuflen : location) - start;
		statement->tag = opening->tag;
		*found = lappend(*found, statement);
	}
	return code != 0;
}

List *
bare_find(const char *text)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner;
	List *found = NIL;

	if (!may_have_opening(text))
		return NIL;

	/* The parser will see the text again, and give any warnings then. */
	scanner = scanner_init(text, &extra, &ScanKeywords, ScanKeywordTokens);
	extra.escape_string_warning = false;
	while (scan_statement(scanner, &extra, &found))
		continue;
	scanner_finish(scanner);
	return found;
}
