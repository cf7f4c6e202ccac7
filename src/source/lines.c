/*
 * lines.c
 *	  Reading the rows of a COPY in text or CSV format.
 *
 * PostgreSQL's reader looks at each byte twice, for quotes and escapes that most
 * lines do not have.  So when the next line in its buffer is complete and plain, we
 * take that line ourselves.  Every other line is left to NextCopyFrom, and with it
 * the header, the end of the data, filling the buffer, encodings, and all complaints
 * about the format.
 */
#include "postgres.h"

#include "commands/copyfrom_internal.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "compat.h"
#include "source/lines.h"
#include "source/literal.h"

typedef struct Field
{
	int column;			 /* from 0, in the relation */
	LiteralReader quick; /* or NULL */
	const char *start;	 /* in the current line; NULL for a null */
	const char *end;
} Field;

struct LineReader
{
	CopyFromState copy;
	bool usual_null; /* the marker is \N */
	int nfields;
	Field fields[FLEXIBLE_ARRAY_MEMBER];
};

/* Do these options of COPY leave a plain line its plain meaning? */
bool
lines_support(List *options)
{
	static const char *const harmless[] = {"delimiter", "null",	  "header",
										   "quote",		"escape", "encoding"};
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);
		bool known = false;

		if (strcmp(option->defname, "format") == 0 && option->arg != NULL)
			known = strcmp(defGetString(option), "text") == 0 ||
					strcmp(defGetString(option), "csv") == 0;
		for (size_t i = 0; i < lengthof(harmless); i++)
			known |= strcmp(option->defname, harmless[i]) == 0;
		if (!known)
			return false;
	}
	return true;
}

LineReader *
lines_begin(CopyFromState copy)
{
	int nfields = list_length(copy->attnumlist);
	LineReader *reader = palloc0(offsetof(LineReader, fields) + nfields * sizeof(Field));

	reader->copy = copy;
	reader->usual_null = strcmp(copy->opts.null_print, "\\N") == 0;
	reader->nfields = nfields;
	for (int i = 0; i < nfields; i++)
	{
		int column = list_nth_int(copy->attnumlist, i) - 1;
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(copy->rel), column);

		reader->fields[i].column = column;
		reader->fields[i].quick = literal_reader_for(attribute->atttypid, attribute->atttypmod);
	}
	return reader;
}

/* Find the fields of a line, unless it has too few or too many, or an escape. */
static bool
split_line(LineReader *reader, const char *next, const char *end)
{
	const CopyFormatOptions *format = &reader->copy->opts;
	const char *backslash = memchr(next, '\\', end - next);

	for (int i = 0; i < reader->nfields; i++)
	{
		Field *field = &reader->fields[i];
		const char *delimiter = memchr(next, format->delim[0], end - next);
		bool isnull;

		if ((delimiter == NULL) != (i == reader->nfields - 1))
			return false;
		field->end = delimiter != NULL ? delimiter : end;
		isnull = field->end - next == format->null_print_len &&
				 memcmp(next, format->null_print, format->null_print_len) == 0;
		field->start = isnull ? NULL : next;
		if (backslash == next && isnull && reader->usual_null)
			backslash = memchr(field->end, '\\', end - field->end);
		next = field->end + 1;
	}
	return reader->nfields > 0 && backslash == NULL;
}

/* Consume the next line if it is plain.  Until the first has been read, no ending is known. */
static bool
take_line(LineReader *reader)
{
	CopyFromState copy = reader->copy;
	const char *start = copy->input_buf + copy->input_buf_index;
	const char *newline;
	const char *end;

	if (copy->eol_type != EOL_NL && copy->eol_type != EOL_CRNL)
		return false;
	newline = memchr(start, '\n', INPUT_BUF_BYTES(copy));
	if (newline == NULL)
		return false;
	end = memchr(start, '\r', newline - start);
	if (end != (copy->eol_type == EOL_CRNL ? newline - 1 : NULL))
		return false;
	if (end == NULL)
		end = newline;
	if ((copy->opts.csv_mode && memchr(start, copy->opts.quote[0], end - start) != NULL) ||
		!split_line(reader, start, end))
		return false;

	copy->input_buf_index += (int) (newline + 1 - start);

	/* For the context of an error */
	copy->cur_lineno++;
	resetStringInfo(&copy->line_buf);
	appendBinaryStringInfo(&copy->line_buf, start, (int) (end - start));
	copy->line_buf_valid = true;
	return true;
}

/* A null goes through the input function too, since a domain may refuse it. */
static Datum
call_input(CopyFromState copy, const Field *field)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(copy->rel), field->column);
	char *text = field->start != NULL ? pnstrdup(field->start, field->end - field->start) : NULL;
	Datum value;

	copy->cur_attname = NameStr(attribute->attname);
	copy->cur_attval = text;
	value = InputFunctionCall(&copy->in_functions[field->column], text,
							  copy->typioparams[field->column], attribute->atttypmod);
	copy->cur_attname = copy->cur_attval = NULL;
	return value;
}

/* As NextCopyFrom, and like it to be called in the context's per-tuple memory */
bool
lines_next(LineReader *reader, ExprContext *context, Datum *values, bool *nulls)
{
	CopyFromState copy = reader->copy;

	if (!take_line(reader))
		return NextCopyFrom(copy, context, values, nulls);

	memset(nulls, true, RelationGetDescr(copy->rel)->natts);
	for (int i = 0; i < reader->nfields; i++)
	{
		const Field *field = &reader->fields[i];

		nulls[field->column] = field->start == NULL;
		if (field->start == NULL || field->quick == NULL ||
			!field->quick(field->start, field->end, &values[field->column]))
			values[field->column] = call_input(copy, field);
	}
	for (int i = 0; i < copy->num_defaults; i++)
		values[copy->defmap[i]] =
			ExecEvalExpr(compat_copy_default(copy, i), context, &nulls[copy->defmap[i]]);
	return true;
}
