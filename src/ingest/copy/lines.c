/*
 * lines.c
 *	  Reading the rows of a COPY in text or CSV format.
 *
 * PostgreSQL's reader goes through each line twice, a byte at a time.  So when the next line in its
 * buffer is complete and plain, we take that line ourselves.  In text format a plain line has no
 * backslash, but for \N.  In CSV each of its fields is quoted as a whole, or not at all.  Every
 * other line is left to NextCopyFrom, and with it the header, the end of the data, filling the
 * buffer, encodings, and all complaints about the format.
 */
#include "postgres.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "commands/copyfrom_internal.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "port/pg_bitutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "ingest/copy/lines.h"
#include "ingest/copy/literal.h"

/*
 * A mark is a delimiter, an end of line, a quote or an escape.  find_marks() looks for them in
 * this many bytes at a time.
 */
#define WINDOW_BYTES 64

typedef struct Marks
{
	ptrdiff_t window; /* its offset in the buffer */
	uint64 unseen;	  /* a bit for each mark in the window */
} Marks;

typedef struct Field
{
	int column;			 /* from 0, in the relation */
	LiteralReader quick; /* or NULL */
	int32 typmod;
	char *start; /* in the current line, or in "unquoted"; NULL for a null */
	const char *end;
} Field;

struct LineReader
{
	CopyFromState copy;
	bool usable;
	bool usual_null; /* the marker is \N */
	char delimiter;
	char quote; /* in text format, both are a backslash */
	char escape;
	char *unquoted; /* the contents of the line's quoted fields; NULL in text format */
	int breaks;		/* how many more lines COPY counts for the line breaks in those */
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
	reader->delimiter = copy->opts.delim[0];
	reader->quote = copy->opts.csv_mode ? copy->opts.quote[0] : '\\';
	reader->escape = copy->opts.csv_mode ? copy->opts.escape[0] : '\\';
	reader->usable = nfields > 0 && reader->quote != '\n' && reader->quote != '\r' &&
					 reader->escape != '\n' && reader->escape != '\r';
	if (copy->opts.csv_mode)
		reader->unquoted = palloc(INPUT_BUF_SIZE + LITERAL_PADDING);
	reader->nfields = nfields;
	for (int i = 0; i < nfields; i++)
	{
		int column = list_nth_int(copy->attnumlist, i) - 1;
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(copy->rel), column);

		reader->fields[i].column = column;
		reader->fields[i].typmod = attribute->atttypmod;
		reader->fields[i].quick = literal_reader_for(attribute->atttypid, attribute->atttypmod);
	}
	return reader;
}

static inline uint64
find_marks(const LineReader *reader, const char *window)
{
	uint64 found = 0;

#ifdef __SSE2__
#pragma GCC unroll 4
	for (int i = 0; i < WINDOW_BYTES; i += sizeof(__m128i))
	{
		__m128i bytes = _mm_loadu_si128((const __m128i *) (window + i));

		found |=
			(uint64) _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(reader->delimiter)) |
									   _mm_cmpeq_epi8(bytes, _mm_set1_epi8(reader->quote)) |
									   _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')) |
									   _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')) |
									   _mm_cmpeq_epi8(bytes, _mm_set1_epi8(reader->escape)))
			<< i;
	}
#else
	for (int i = 0; i < WINDOW_BYTES; i++)
		found |=
			(uint64) ((window[i] == reader->delimiter) | (window[i] == reader->quote) |
					  (window[i] == '\n') | (window[i] == '\r') | (window[i] == reader->escape))
			<< i;
#endif
	return found;
}

/* Returns NULL near the end of the buffer.  The mark may be beyond the end of the input. */
static pg_attribute_always_inline char *
next_mark(const LineReader *reader, Marks *marks)
{
	CopyFromState copy = reader->copy;
	int place;

	while (marks->unseen == 0)
	{
		marks->window += WINDOW_BYTES;
		if (marks->window >= copy->input_buf_len ||
			marks->window + WINDOW_BYTES + LITERAL_PADDING > INPUT_BUF_SIZE)
			return NULL;
		marks->unseen = find_marks(reader, copy->input_buf + marks->window);
	}
	place = pg_rightmost_one_pos64(marks->unseen);
	marks->unseen &= marks->unseen - 1;
	return copy->input_buf + marks->window + place;
}

/*
 * Copy the contents of the field that opens with the quote at "opening" to "to", and return the
 * closing quote, or NULL if it is not in the buffer.  The line itself must stay as it is, since
 * NextCopyFrom() may yet have to read it.
 */
static pg_attribute_always_inline char *
unquote_field(LineReader *reader, Marks *marks, const char *opening, char *to, Field *field)
{
	const char *from = opening + 1;
	char quote = reader->quote;
	char escape = reader->escape;
	char *mark;

	field->start = to;
	while ((mark = next_mark(reader, marks)) != NULL)
	{
		if (*mark == escape && (mark[1] == quote || mark[1] == escape))
		{
			to = literal_copy(to, from, mark);
			if ((from = next_mark(reader, marks)) == NULL)
				return NULL;
		}
		else if (*mark == quote)
		{
			field->end = literal_copy(to, from, mark);
			break;
		}
		else if (*mark == (reader->copy->eol_type == EOL_NL ? '\n' : '\r'))
			reader->breaks++;
	}
	return mark;
}

static inline bool
is_null_marker(const CopyFormatOptions *format, const char *start, const char *end)
{
	return end - start == format->null_print_len &&
		   (start == end || *start == *format->null_print) &&
		   memcmp(start, format->null_print, format->null_print_len) == 0;
}

/*
 * Find the fields of the line at "next", and return the mark after the last.  Returns NULL if the
 * line is not plain: some earlier field ends in a mark other than the delimiter.
 */
static const char *
split_line(LineReader *reader, char *next)
{
	Marks marks = {next - reader->copy->input_buf - WINDOW_BYTES};
	char *spare = reader->unquoted;

	reader->breaks = 0;
	for (Field *field = reader->fields;; field++)
	{
		char *mark = next_mark(reader, &marks);

		if (mark == next && *mark == reader->quote && spare != NULL)
		{
			/* A LiteralReader needs a byte before the field. */
			const char *closing = unquote_field(reader, &marks, mark, spare + 1, field);

			if (closing == NULL || (mark = next_mark(reader, &marks)) != closing + 1)
				return NULL;
			spare += 1 + field->end - field->start;
		}
		else
		{
			if (unlikely(mark == next) && reader->usual_null && mark[0] == '\\' && mark[1] == 'N' &&
				(mark = next_mark(reader, &marks)) != next + 2)
				return NULL;
			if (mark == NULL)
				return NULL;
			field->start = is_null_marker(&reader->copy->opts, next, mark) ? NULL : next;
			field->end = mark;
		}
		if (field == &reader->fields[reader->nfields - 1])
			return mark;
		if (*mark != reader->delimiter)
			return NULL;
		next = mark + 1;
	}
}

/*
 * Consume the next line if it is plain.  NextCopyFrom() always reads the first line, from which it
 * learns eol_type.
 */
static bool
take_line(LineReader *reader)
{
	CopyFromState copy = reader->copy;
	char *start = copy->input_buf + copy->input_buf_index;
	bool returns = copy->eol_type == EOL_CRNL;
	const char *end;

	/* A LiteralReader needs a byte before the first field.  A line with \. may end the data. */
	if (!reader->usable || (copy->eol_type != EOL_NL && !returns) || copy->input_buf_index == 0 ||
		(start[0] == '\\' && start[1] == '.') || (end = split_line(reader, start)) == NULL ||
		end + returns - start >= INPUT_BUF_BYTES(copy) || end[returns] != '\n' ||
		(returns && end[0] != '\r'))
		return false;
	copy->input_buf_index += (int) (end + returns + 1 - start);

	/* For the context of an error */
	copy->cur_lineno += 1 + reader->breaks;
	copy->line_buf.len = 0;
	appendBinaryStringInfoNT(&copy->line_buf, start, (int) (end - start));
	copy->line_buf.data[copy->line_buf.len] = '\0';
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

/*
 * Like NextCopyFrom(), this must be called in per-tuple memory.  The values last until the next
 * call.
 */
bool
lines_next(LineReader *reader, ExprContext *context, Datum *values, bool *nulls)
{
	CopyFromState copy = reader->copy;

	Assert(CurrentMemoryContext == context->ecxt_per_tuple_memory);
	if (!take_line(reader))
		return NextCopyFrom(copy, context, values, nulls);

	if (reader->nfields < RelationGetDescr(copy->rel)->natts)
		memset(nulls, true, RelationGetDescr(copy->rel)->natts);
	for (int i = 0; i < reader->nfields; i++)
	{
		const Field *field = &reader->fields[i];

		nulls[field->column] = field->start == NULL;
		if (field->start == NULL || field->quick == NULL ||
			!field->quick(field->start, field->end, field->typmod, &values[field->column]))
			values[field->column] = call_input(copy, field);
	}
	for (int i = 0; i < copy->num_defaults; i++)
		values[copy->defmap[i]] =
			ExecEvalExpr(compat_copy_default(copy, i), context, &nulls[copy->defmap[i]]);
	return true;
}
