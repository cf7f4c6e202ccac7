/*
 * scan_json.c
 *	  Finding the members of a JSON object.
 *
 * PostgreSQL's parser copies every name and scalar, which would cost more than all the rest of an
 * insertion.  This scanner only checks the grammar and finds where each member lies.  It accepts
 * what json_in() accepts, and leaves the wording of errors and the meaning of escapes to
 * PostgreSQL.
 *
 * Each skip_ function returns the end of what it skipped, or NULL if that is malformed.  None needs
 * a bound, because the text ends with a zero byte and has no other.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "connect/source/field.h"
#include "ingest/copy/literal.h"

#define EACH_BYTE(byte) (UINT64CONST(0x0101010101010101) * (byte))

static char *skip_container(char *next, char closing, MemberVisitor visit, void *arg);

static inline char *
skip_space(char *next)
{
	while ((uint8) *next <= ' ' &&
		   (*next == ' ' || *next == '\n' || *next == '\t' || *next == '\r'))
		next++;
	return next;
}

/* The first quote, backslash or control character.  A borrow can flag only bytes after that. */
static inline char *
find_special(char *next)
{
	for (;; next += sizeof(uint64))
	{
		uint64 word;
		uint64 found;

		memcpy(&word, next, sizeof(word));
#ifdef WORDS_BIGENDIAN
		word = pg_bswap64(word);
#endif
		found = (((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
				 ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) | (word - EACH_BYTE(' '))) &
				~word & EACH_BYTE(0x80);
		if (found != 0)
			return next + pg_rightmost_one_pos64(found) / BITS_PER_BYTE;
	}
}

/* "next" is after the backslash. */
static char *
skip_escape(char *next)
{
	if (*next != 'u')
		return *next != '\0' && strchr("\"\\/bfnrt", *next) != NULL ? next + 1 : NULL;
	for (int i = 1; i <= 4; i++)
		if (literal_hex_digit(next[i]) < 0)
			return NULL;
	return next + 5;
}

static inline char *
skip_string(char *next, Field *field)
{
	field->kind = FIELD_STRING;
	field->start = ++next;
	while (*(next = find_special(next)) != '"')
	{
		if (*next != '\\' || (next = skip_escape(next + 1)) == NULL)
			return NULL;
		field->kind = FIELD_ESCAPED;
	}
	field->end = next;
	return next + 1;
}

static inline char *
skip_digits(char *next)
{
	const char *start = next;

	while (*next >= '0' && *next <= '9')
		next++;
	return next > start ? next : NULL;
}

static inline char *
skip_number(char *next)
{
	next += *next == '-';
	next = *next == '0' ? next + 1 : skip_digits(next);
	if (next != NULL && *next == '.')
		next = skip_digits(next + 1);
	if (next != NULL && (*next == 'e' || *next == 'E'))
		next = skip_digits(next + 1 + (next[1] == '+' || next[1] == '-'));
	return next;
}

static inline char *
skip_word(char *next, const char *word)
{
	return memcmp(next, word, strlen(word)) == 0 ? next + strlen(word) : NULL;
}

static inline char *
skip_value(char *next, Field *field)
{
	field->start = next;
	switch (*next)
	{
		case '"':
			return skip_string(next, field);
		case '{':
			field->kind = FIELD_OBJECT;
			return field->end = skip_container(next, '}', NULL, NULL);
		case '[':
			field->kind = FIELD_ARRAY;
			return field->end = skip_container(next, ']', NULL, NULL);
		case 'n':
			field->kind = FIELD_NULL;
			return field->end = skip_word(next, "null");
		case 't':
			field->kind = FIELD_BOOLEAN;
			return field->end = skip_word(next, "true");
		case 'f':
			field->kind = FIELD_BOOLEAN;
			return field->end = skip_word(next, "false");
		default:
			field->kind = FIELD_NUMBER;
			return field->end = skip_number(next);
	}
}

static char *
skip_container(char *next, char closing, MemberVisitor visit, void *arg)
{
	if (visit == NULL)
		check_stack_depth();
	if (*(next = skip_space(next + 1)) == closing)
		return next + 1;
	for (;; next = skip_space(next + 1))
	{
		Field name = {0};
		Field value;

		if (closing == '}')
		{
			if (*next != '"' || (next = skip_string(next, &name)) == NULL ||
				*(next = skip_space(next)) != ':')
				return NULL;
			next = skip_space(next + 1);
		}
		if ((next = skip_value(next, &value)) == NULL)
			return NULL;
		if (visit != NULL)
		{
			if (unlikely(name.kind == FIELD_ESCAPED))
				name = scan_json_unescape(name);
			visit(arg, &name, &value);
		}
		if (*(next = skip_space(next)) != ',')
			return *next == closing ? next + 1 : NULL;
	}
}

/* Visit each member of a whole text, or of a FIELD_OBJECT.  Anything but an object is refused. */
void
scan_json_object(Field text, MemberVisitor visit, void *arg)
{
	char *next = skip_space(text.start);

	if (*next == '{' && (next = skip_container(next, '}', visit, arg)) != NULL &&
		skip_space(next) >= text.end)
		return;
	DirectFunctionCall1(json_in, CStringGetDatum(field_cstring(&text)));
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("the message is not a JSON object"));
}

/* Visit each element of a FIELD_ARRAY, as a member whose name is missing. */
void
scan_json_array(Field array, MemberVisitor visit, void *arg)
{
	Assert(array.kind == FIELD_ARRAY);
	skip_container(array.start, ']', visit, arg);
}

/* The contents of a FIELD_ESCAPED, as a FIELD_TEXT */
Field
scan_json_unescape(Field string)
{
	char *quoted = pnstrdup(string.start - 1, field_size(&string) + 2);
	JsonbValue value;

	Assert(string.kind == FIELD_ESCAPED);
	JsonbExtractScalar(
		&DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(quoted)))->root, &value);
	return field_of_text(value.val.string.val, value.val.string.len);
}
