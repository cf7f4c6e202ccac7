/*
 * field.h
 *	  A piece of a message's text, and the scanners that find such pieces.
 *
 * The text is a copy in the database's encoding, made by field_of_text().  It has a spare byte
 * before it, and a zero byte and LITERAL_PADDING more after it, as a LiteralReader needs.  Reading
 * a field as a value may overwrite the byte before it, so find all fields first.
 */
#ifndef STREAM_CONNECT_SOURCE_FIELD_H
#define STREAM_CONNECT_SOURCE_FIELD_H

typedef enum FieldKind
{
	FIELD_MISSING,
	FIELD_NULL,
	FIELD_TEXT,	   /* not from JSON */
	FIELD_STRING,  /* a JSON string; the quotes are just outside the field */
	FIELD_ESCAPED, /* one that has backslashes */
	FIELD_NUMBER,
	FIELD_BOOLEAN,
	FIELD_ARRAY,
	FIELD_OBJECT
} FieldKind;

typedef struct Field
{
	FieldKind kind;
	char *start;
	char *end;
} Field;

/* field.c */
extern Field field_of_text(const char *text, int size);
extern Field field_of_utf8(const char *bytes, int size);
extern Field field_of_document(const char *bytes, int size);
extern int field_split_csv(Field line, char delimiter, Field *fields, int most);

/* scan_json.c */
typedef void (*MemberVisitor)(void *arg, const Field *name, const Field *value);

extern void scan_json_object(Field text, MemberVisitor visit, void *arg);
extern void scan_json_array(Field array, MemberVisitor visit, void *arg);
extern Field scan_json_unescape(Field string);

static inline bool
field_is_string(const Field *field)
{
	return field->kind == FIELD_STRING || field->kind == FIELD_ESCAPED;
}

static inline int
field_size(const Field *field)
{
	return (int) (field->end - field->start);
}

static inline bool
field_equals(const Field *field, const char *text)
{
	return field_size(field) == (int) strlen(text) && memcmp(field->start, text, strlen(text)) == 0;
}

static inline char *
field_cstring(const Field *field)
{
	return pnstrdup(field->start, field_size(field));
}

#endif
