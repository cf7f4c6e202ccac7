/*
 * field.c
 *	  Making fields of a message's bytes, and splitting a line of CSV.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "connect/source/field.h"
#include "ingest/copy/literal.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* The text must be valid in the database's encoding. */
Field
field_of_text(const char *text, int size)
{
	char *copy = (char *) palloc(1 + size + 1 + LITERAL_PADDING) + 1;

	memcpy(copy, text, size);
	memset(copy + size, 0, 1 + LITERAL_PADDING);
	return (Field){FIELD_TEXT, copy, copy + size};
}

/* This refuses bytes that are not UTF-8, or that include a zero. */
Field
field_of_utf8(const char *bytes, int size)
{
	const char *text = pg_any_to_server(bytes, size, PG_UTF8);

	return field_of_text(text, text == bytes ? size : (int) strlen(text));
}

/* The same for a whole text of JSON or CSV, which some programs begin with a byte order mark */
Field
field_of_document(const char *bytes, int size)
{
	int mark = (int) strlen(BYTE_ORDER_MARK);

	if (size >= mark && memcmp(bytes, BYTE_ORDER_MARK, mark) == 0)
		return field_of_utf8(bytes + mark, size - mark);
	return field_of_utf8(bytes, size);
}

static void
refuse_csv(const char *message)
{
	ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT), errmsg("%s", message));
}

/* Take the quotes out of the field at "next", in place.  Returns the delimiter or the end. */
static char *
take_csv_field(char *next, const char *end, char delimiter, Field *field)
{
	bool is_quoted = false;

	*field = (Field){FIELD_NULL, next, next};
	for (; next < end && (is_quoted || *next != delimiter); next++)
	{
		field->kind = FIELD_TEXT;
		if (!is_quoted && (*next == '\n' || *next == '\r'))
			refuse_csv("the message has more than one line of CSV");
		if (*next != '"')
			*field->end++ = *next;
		else if (is_quoted && next + 1 < end && next[1] == '"')
			*field->end++ = *next++;
		else
			is_quoted = !is_quoted;
	}
	if (is_quoted)
		refuse_csv("unterminated CSV quoted field");
	return next;
}

/*
 * Split one line by the rules of COPY, where an empty field without quotes is a null.  Returns how
 * many fields it has, of which only the first "most" are kept.
 */
int
field_split_csv(Field line, char delimiter, Field *fields, int most)
{
	char *next = line.start;
	int count = 0;
	Field surplus;

	if (line.end > line.start && line.end[-1] == '\n')
		line.end--;
	if (line.end > line.start && line.end[-1] == '\r')
		line.end--;
	do
	{
		next = take_csv_field(next, line.end, delimiter, count < most ? &fields[count] : &surplus);
		count++;
	} while (next++ < line.end);
	return count;
}
