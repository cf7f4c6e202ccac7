/*
 * packed.c
 *	  The packed form of a sketch.
 *
 * It is three bytes, for the format version, the kind and the hash family,
 * and then what the kind writes.  Counts are variable-length integers; words
 * and floats are eight bytes, least significant first.  An aggregate's state
 * ends with its question, if it has one.
 */
#include "postgres.h"

#include "sketch/sketch.h"

#define FORMAT_VERSION 1
#define HEADER_SIZE 3

static const SketchKind *const kinds[] = {
	&sketch_hll,   &sketch_quantiles, &sketch_topk,	   &sketch_countmin, &sketch_ams,
	&sketch_bloom, &sketch_reservoir, &sketch_exphist, &sketch_wavelet,
};

void
sketch_invalid(const SketchKind *kind, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
			errmsg("invalid %s sketch", kind->name), errdetail_internal("%s", detail));
}

char *
sketch_take(SketchReader *in, uint64 size)
{
	if (size > (uint64) (in->end - in->next))
		sketch_invalid(in->kind, "It ends too soon.");
	in->next += size;
	return in->next - size;
}

/* Read what bytes_put_uint wrote, which must be from 0 to "max". */
int64
sketch_get_count(SketchReader *in, int64 max)
{
	int64 count = 0;

	for (int shift = 0; shift < 63; shift += 7)
	{
		uint8 byte = (uint8) *sketch_take(in, 1);

		count |= (int64) (byte & 0x7f) << shift;
		if (count > max)
			break;
		if (byte < 0x80)
			return count;
	}
	sketch_invalid(in->kind, "A count is out of range.");
}

uint64
sketch_get_word(SketchReader *in)
{
	uint64 word;

	memcpy(&word, sketch_take(in, sizeof(word)), sizeof(word));
	return word;
}

float8
sketch_get_float(SketchReader *in)
{
	float8 value;

	memcpy(&value, sketch_take(in, sizeof(value)), sizeof(value));
	return value;
}

SketchItem
sketch_get_item(SketchReader *in)
{
	int size = (int) sketch_get_count(in, PG_INT32_MAX);

	return item_borrow(sketch_take(in, size), size);
}

static void
check_parameter(const SketchReader *in, const SketchParameter *parameter, float8 value)
{
	if (!(value >= parameter->min && value <= parameter->max))
		sketch_invalid(in->kind, psprintf("Parameter \"%s\" is out of range.", parameter->name));
}

int64
sketch_get_int_parameter(SketchReader *in, const SketchParameter *parameter)
{
	int64 value = sketch_get_count(in, PG_INT64_MAX);

	check_parameter(in, parameter, (float8) value);
	return value;
}

float8
sketch_get_float_parameter(SketchReader *in, const SketchParameter *parameter)
{
	float8 value = sketch_get_float(in);

	check_parameter(in, parameter, value);
	return value;
}

bytea *
sketch_pack(const Sketch *sketch)
{
	const uint8 header[HEADER_SIZE] = {FORMAT_VERSION, sketch->kind->tag, (uint8) sketch->family};
	StringInfoData out;

	initStringInfo(&out);
	bytes_extend(&out, VARHDRSZ);
	bytes_put(&out, header, HEADER_SIZE);
	sketch->kind->write(sketch, &out);
	if (sketch->question.size > 0)
		bytes_put(&out, sketch->question.data, sketch->question.size);
	return (bytea *) DatumGetPointer(bytes_finish(&out));
}

static const SketchKind *
read_kind(const uint8 *header)
{
	if (header[0] != FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("sketch has unknown format version %d", header[0]),
				errhint("Install the version of the extension that wrote it, or a later one."));
	for (size_t i = 0; i < lengthof(kinds); i++)
		if (kinds[i]->tag == header[1])
			return kinds[i];
	return NULL;
}

static Sketch *
unpack(char *data, Size size, MemoryContext context)
{
	SketchReader in = {NULL, data, data + size};
	Sketch *sketch;

	if (size < HEADER_SIZE || (in.kind = read_kind((uint8 *) data)) == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("stored sketch is corrupt"));

	sketch = MemoryContextAllocZero(context, in.kind->size);
	sketch->kind = in.kind;
	sketch->context = context;
	sketch->family = (HashFamily) (uint8) sketch_take(&in, HEADER_SIZE)[2];
	if (sketch->family >= HASH_FAMILIES || in.kind->hashes != (sketch->family != FAMILY_NONE))
		sketch_invalid(in.kind, "The type of its values is unknown.");
	in.kind->read(sketch, &in);
	sketch->question = item_borrow(in.next, (int) (in.end - in.next));
	return sketch;
}

/* The result must not be changed, and lasts no longer than the argument. */
Sketch *
sketch_open(const bytea *packed)
{
	return unpack(VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed), CurrentMemoryContext);
}

Sketch *
sketch_open_copy(const bytea *packed, MemoryContext context)
{
	Size size = VARSIZE_ANY_EXHDR(packed);

	return unpack(memcpy(MemoryContextAlloc(context, size), VARDATA_ANY(packed), size), size,
				  context);
}

/* Raise an error unless these bytes are a sound sketch of the given kind. */
void
sketch_verify(const SketchKind *kind, const bytea *packed)
{
	const SketchKind *found;
	const Sketch *sketch;

	if (VARSIZE_ANY_EXHDR(packed) < HEADER_SIZE)
		sketch_invalid(kind, "It ends too soon.");
	if ((found = read_kind((const uint8 *) VARDATA_ANY(packed))) == NULL)
		sketch_invalid(kind, "Its kind is unknown.");
	if (found != kind)
		sketch_invalid(kind, psprintf("It is a sketch of type %s.", found->name));

	sketch = sketch_open(packed);
	if (sketch->question.size > 0)
		sketch_invalid(kind, "There is more after its end.");
	kind->check(sketch);
}
