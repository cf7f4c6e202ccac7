/*
 * value.c
 *	  Values of any type as bytes that outlive OIDs, dumps and upgrades.
 *
 * Built-in types are stored as they are in a heap page, a form that pg_upgrade
 * obliges PostgreSQL to keep.  Everything else goes through container.c and is
 * framed like a varlena, so any value can be skipped knowing only its tag.
 *
 * Decoded values are allocated in the current memory context or point into
 * the input, and so live no longer than either.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "codec/value.h"
#include "compat.h"

StaticAssertDecl(FLOAT8PASSBYVAL, "stream requires a 64-bit build");

/* A type's stored tag is its index here: only ever append. */
static const struct
{
	Oid type;
	int width;
} builtins[] = {
	{BOOLOID, 1},	 {CHAROID, 1},		{INT2OID, 2},		 {INT4OID, 4},	  {INT8OID, 8},
	{OIDOID, 4},	 {FLOAT4OID, 4},	{FLOAT8OID, 8},		 {MONEYOID, 8},	  {DATEOID, 4},
	{TIMEOID, 8},	 {TIMESTAMPOID, 8}, {TIMESTAMPTZOID, 8}, {PG_LSNOID, 8},  {INTERVALOID, 16},
	{TIMETZOID, 12}, {UUIDOID, 16},		{POINTOID, 16},		 {MACADDROID, 6}, {MACADDR8OID, 8},
	{TEXTOID, 0},	 {VARCHAROID, 0},	{BPCHAROID, 0},		 {BYTEAOID, 0},	  {NUMERICOID, 0},
	{JSONOID, 0},	 {JSONBOID, 0},		{INETOID, 0},		 {CIDROID, 0},	  {BITOID, 0},
	{VARBITOID, 0},	 {XMLOID, 0},
};

ValueCodec *
value_codec(Oid type)
{
	ValueCodec *codec = palloc0(sizeof(ValueCodec));
	Oid element;

	check_stack_depth();
	codec->context = CurrentMemoryContext;
	codec->type = type = getBaseType(type);
	get_typlenbyvalalign(type, &codec->typlen, &codec->typbyval, &codec->typalign);

	for (size_t i = 0; i < lengthof(builtins); i++)
	{
		if (builtins[i].type != type)
			continue;
		codec->tag = (uint8) i;
		codec->width = builtins[i].width;
		codec->form = codec->typbyval ? VALUE_SCALAR : codec->width ? VALUE_FIXED : VALUE_VARLENA;
		return codec;
	}

	if (OidIsValid(element = get_element_type(type)))
		codec->form = VALUE_ARRAY;
	else if (OidIsValid(element = get_range_subtype(type)))
		codec->form = VALUE_RANGE;
	else if (type_is_rowtype(type))
		codec->form = VALUE_RECORD;
	else
	{
		Oid function;
		bool varlena;

		codec->form = VALUE_TEXT;
		codec->is_enum = type_is_enum(type);
		element = get_multirange_range(type);
		getTypeInputInfo(type, &function, &codec->ioparam);
		fmgr_info(function, &codec->input);
		getTypeOutputInfo(type, &function, &varlena);
		fmgr_info(function, &codec->output);
	}
	if (OidIsValid(element))
		codec->element = value_codec(element);
	codec->tag = (uint8) codec->form;
	return codec;
}

/*
 * A view's state does not say what types it has, and must stay readable when a column is widened.
 * So it has integers of every width in one form, a byte for the size and then so many bytes, which
 * the codec of numeric reads too.  value_skip() cannot step over that form.
 */
ValueCodec *
value_codec_for_state(Oid type)
{
	ValueCodec *codec = value_codec(type);

	if (type_is_integer(codec->type))
		codec->form = VALUE_INTEGER;
	return codec;
}

/* Can value_decode_narrower() read a value that was stored with another tag than the codec's? */
bool
value_tag_widens(uint8 tag, const ValueCodec *codec)
{
	Oid stored = tag < lengthof(builtins) ? builtins[tag].type : InvalidOid;

	if (type_is_integer(stored))
		return codec->type == NUMERICOID ||
			   (type_is_integer(codec->type) && codec->width > builtins[tag].width);
	return (stored == TEXTOID || stored == VARCHAROID) &&
		   (codec->type == TEXTOID || codec->type == VARCHAROID);
}

/* Read a value that was stored before its column was widened. */
Datum
value_decode_narrower(ValueCodec *codec, uint8 tag, ByteReader *in)
{
	int width;
	Datum value;

	if (!value_tag_widens(tag, codec))
		bytes_corrupt();
	if ((width = builtins[tag].width) == 0)
		return value_decode(codec, in);
	value = value_fetch_scalar(bytes_take(in, width), width);
	value = Int64GetDatum(width == 2   ? DatumGetInt16(value)
						  : width == 4 ? DatumGetInt32(value)
									   : DatumGetInt64(value));
	return codec->type == NUMERICOID ? NumericGetDatum(int64_to_numeric(DatumGetInt64(value)))
									 : value;
}

int
value_tag_width(uint8 tag)
{
	if (tag < lengthof(builtins))
		return builtins[tag].width;
	if (tag < VALUE_ARRAY || tag > VALUE_TEXT)
		bytes_corrupt();
	return 0;
}

static void
put_frame(StringInfo out, const char *data, int size)
{
	char *frame;

	if (size + VARHDRSZ_SHORT <= VARATT_SHORT_MAX)
	{
		frame = bytes_extend(out, VARHDRSZ_SHORT + size);
		SET_VARSIZE_SHORT(frame, VARHDRSZ_SHORT + size);
		memcpy(frame + VARHDRSZ_SHORT, data, size);
	}
	else
	{
		varattrib_4b header;

		SET_VARSIZE(&header, VARHDRSZ + size);
		bytes_put(out, &header, VARHDRSZ);
		bytes_put(out, data, size);
	}
}

/* Step over a frame, and return its contents. */
ByteReader
value_take_frame(ByteReader *in)
{
	const char *start = bytes_take(in, 1);
	ByteReader contents;
	int64 size;

	if (VARATT_IS_1B(start))
		size = (int64) VARSIZE_1B(start) - VARHDRSZ_SHORT;
	else
	{
		varattrib_4b header;

		bytes_take(in, VARHDRSZ - 1);
		memcpy(&header, start, VARHDRSZ);
		size = VARATT_IS_4B_U(&header) ? (int64) VARSIZE_4B(&header) - VARHDRSZ : -1;
	}
	contents.next = bytes_take(in, (uint64) size);
	contents.end = in->next;
	return contents;
}

/* value_encode, for all but scalars, integers and short varlenas */
void
value_encode_general(ValueCodec *codec, Datum value, StringInfo out)
{
	struct varlena *plain;
	StringInfoData contents;

	switch (codec->form)
	{
		case VALUE_FIXED:
			bytes_put(out, DatumGetPointer(value), codec->width);
			break;
		case VALUE_VARLENA:
			plain = PG_DETOAST_DATUM_PACKED(value);
			put_frame(out, VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));
			if ((Pointer) plain != DatumGetPointer(value))
				pfree(plain);
			break;
		default:
			initStringInfo(&contents);
			container_encode(codec, value, &contents);
			put_frame(out, contents.data, contents.len);
			pfree(contents.data);
			break;
	}
}

/* value_decode, for all but scalars, integers and short varlenas */
Datum
value_decode_general(ValueCodec *codec, ByteReader *in)
{
	const char *start = in->next;
	ByteReader contents;

	switch (codec->form)
	{
		case VALUE_FIXED:
			bytes_take(in, codec->width);
			break;
		case VALUE_VARLENA:
			if (codec->type == NUMERICOID && !bytes_done(in) && (*start & 3) == INTEGER_MARK)
				return NumericGetDatum(int64_to_numeric(value_take_integer(in)));
			value_take_frame(in);
			break;
		default:
			contents = value_take_frame(in);
			return container_decode(codec, &contents);
	}

	/* Copy for alignment. */
	return PointerGetDatum(memcpy(palloc(in->next - start), start, in->next - start));
}
