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
 * A mark is a delimiter, an end of line, a backslash or a quote.  find_marks() looks for them in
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
	char *start;		 /* in the current line; NULL for a null */
	const char *end;
} Field;

struct LineReader
{
	CopyFromState copy;
	bool usable;
	bool usual_null; /* the marker is \N */
	char delimiter;
	char quote; /* in text format a backslash, which is a mark anyway */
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
	reader->usable =
		nfields > 0 && reader->delimiter != '\\' && reader->quote != '\n' && reader->quote != '\r';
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
									   _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')))
			<< i;
	}
#else
	for (int i = 0; i < WINDOW_BYTES; i++)
		found |= (uint64) ((window[i] == reader->delimiter) | (window[i] == reader->quote) |
						   (window[i] == '\n') | (window[i] == '\r') | (window[i] == '\\'))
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
 * Find the fields of the line at "next", and return the mark after the last.  Returns NULL if the
 * line is not plain: some earlier field ends in a mark other than the delimiter.
 */
static const char *
split_line(LineReader *reader, char *next)
{
	const CopyFormatOptions *format = &reader->copy->opts;
	Marks marks = {next - reader->copy->input_buf - WINDOW_BYTES};

	for (Field *field = reader->fields;; field++)
	{
		char *mark = next_mark(reader, &marks);

		if (unlikely(mark == next) && reader->usual_null && mark[0] == '\\' && mark[1] == 'N' &&
			(mark = next_mark(reader, &marks)) != next + 2)
			return NULL;
		if (mark == NULL)
			return NULL;
		field->start = next;
		field->end = mark;
		if (mark - next == format->null_print_len &&
			(mark == next || *next == *format->null_print) &&
			memcmp(next, format->null_print, format->null_print_len) == 0)
			field->start = NULL;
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

	/* A LiteralReader needs a byte before the first field. */
	if (!reader->usable || (copy->eol_type != EOL_NL && !returns) || copy->input_buf_index == 0 ||
		(end = split_line(reader, start)) == NULL ||
		end + returns - start >= INPUT_BUF_BYTES(copy) || end[returns] != '\n' ||
		(returns && end[0] != '\r'))
		return false;
	copy->input_buf_index += (int) (end + returns + 1 - start);

	/* For the context of an error */
	copy->cur_lineno++;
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
			!field->quick(field->start, field->end, &values[field->column]))
			values[field->column] = call_input(copy, field);
	}
	for (int i = 0; i < copy->num_defaults; i++)
		values[copy->defmap[i]] =
			ExecEvalExpr(compat_copy_default(copy, i), context, &nulls[copy->defmap[i]]);
	return true;
}
