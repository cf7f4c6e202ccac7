/*
 * value.h
 *	  Values of any type as bytes that outlive OIDs, dumps and upgrades.
 */
#ifndef STREAM_CODEC_VALUE_H
#define STREAM_CODEC_VALUE_H

#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "nodes/pg_list.h"

#include "codec/bytes.h"

typedef enum ValueForm
{
	VALUE_SCALAR,  /* built in, passed by value */
	VALUE_FIXED,   /* built in, fixed width, passed by reference */
	VALUE_VARLENA, /* built in, variable width */
	VALUE_INTEGER, /* see value_codec_for_state() */

	/* These double as stored tags. */
	VALUE_ARRAY = 128,
	VALUE_RECORD = 129,
	VALUE_RANGE = 130,
	VALUE_TEXT = 131
} ValueForm;

typedef struct ValueCodec
{
	ValueForm form;
	uint8 tag; /* how the type is named in stored data */
	int width; /* stored size, or 0 if each value states its own */
	Oid type;  /* with domains resolved */
	int16 typlen;
	bool typbyval;
	char typalign;
	MemoryContext context;		/* owns the codec and what it caches */
	struct ValueCodec *element; /* of an array, a range or a multirange */
	List *fields;				/* codecs met so far inside records */
	bool is_enum;
	FmgrInfo input; /* VALUE_TEXT only */
	FmgrInfo output;
	Oid ioparam;
} ValueCodec;

/* The first byte of a VALUE_INTEGER ends in these two bits, as that of no frame does. */
#define INTEGER_MARK 2

/* The names under which the values of enums are stored, which storage/labels.c keeps */
typedef struct LabelMethods
{
	const char *(*name_of)(Oid type, Oid value);
	Oid (*value_of)(Oid type, const char *name);
} LabelMethods;

extern const LabelMethods *value_labels;

extern ValueCodec *value_codec(Oid type);
extern ValueCodec *value_codec_for_state(Oid type);
extern bool value_tag_widens(uint8 tag, const ValueCodec *codec);
extern Datum value_decode_narrower(ValueCodec *codec, uint8 tag, ByteReader *in);
extern int value_tag_width(uint8 tag);
extern void value_encode_general(ValueCodec *codec, Datum value, StringInfo out);
extern Datum value_decode_general(ValueCodec *codec, ByteReader *in);
extern ByteReader value_take_frame(ByteReader *in);

/* container.c: the contents of the forms that have no raw representation */
extern void container_encode(ValueCodec *codec, Datum value, StringInfo out);
extern Datum container_decode(ValueCodec *codec, ByteReader *in);

/* opaque.c: those of VALUE_TEXT */
extern void opaque_encode(ValueCodec *codec, Datum value, StringInfo out);
extern Datum opaque_decode(ValueCodec *codec, ByteReader *in);

/* A varlena with a one-byte header is its own stored form. */
static inline bool
value_is_short(const char *varlena)
{
	return VARATT_IS_SHORT(varlena) && !VARATT_IS_EXTERNAL(varlena);
}

/* Write a VALUE_INTEGER, given room for 9 bytes, and return its size. */
static inline int
value_store_integer(const ValueCodec *codec, Datum value, char *to)
{
	int unused = 64 - 8 * codec->typlen;
	int64 number = (int64) ((uint64) value << unused) >> unused;
	int size = 8 - __builtin_clrsbll(number) / 8;

	*to = (char) (size << 2 | INTEGER_MARK);
	memcpy(to + 1, &number, sizeof(number));
	return 1 + size;
}

static inline int64
value_take_integer(ByteReader *in)
{
	uint8 header = (uint8) *bytes_take(in, 1);
	int size = header >> 2;
	uint64 bits = 0;

	if (unlikely((header & 3) != INTEGER_MARK || size < 1 || size > 8))
		bytes_corrupt();
	if (likely(in->end - in->next >= 8))
		memcpy(&bits, bytes_take(in, size), 8);
	else
		bytes_get(in, &bits, size);
	return (int64) (bits << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline void
value_encode(ValueCodec *codec, Datum value, StringInfo out)
{
	if (codec->form == VALUE_SCALAR)
	{
		memcpy(bytes_extend(out, sizeof(Datum)), &value, sizeof(Datum));
		out->len -= (int) sizeof(Datum) - codec->width;
	}
	else if (codec->form == VALUE_VARLENA && value_is_short(DatumGetPointer(value)))
	{
		int size = VARSIZE_SHORT(DatumGetPointer(value));

		bytes_copy_short(bytes_extend(out, size), DatumGetPointer(value), size);
	}
	else if (codec->form == VALUE_INTEGER)
	{
		int size = value_store_integer(codec, value, bytes_extend(out, 1 + sizeof(int64)));

		out->len -= 1 + (int) sizeof(int64) - size;
	}
	else
		value_encode_general(codec, value, out);
}

static inline Datum
value_fetch_scalar(const char *data, int width)
{
	int64 v8;
	int32 v4;
	int16 v2;

	switch (width)
	{
		case 8:
			memcpy(&v8, data, 8);
			return Int64GetDatum(v8);
		case 4:
			memcpy(&v4, data, 4);
			return Int32GetDatum(v4);
		case 2:
			memcpy(&v2, data, 2);
			return Int16GetDatum(v2);
		default:
			return CharGetDatum(*data);
	}
}

static inline Datum
value_decode(ValueCodec *codec, ByteReader *in)
{
	if (codec->form == VALUE_SCALAR)
		return value_fetch_scalar(bytes_take(in, codec->width), codec->width);
	if (codec->form == VALUE_VARLENA && !bytes_done(in) && value_is_short(in->next))
		return PointerGetDatum(bytes_take(in, VARSIZE_SHORT(in->next)));
	if (codec->form == VALUE_INTEGER)
		return Int64GetDatum(value_take_integer(in));
	return value_decode_general(codec, in);
}

static inline void
value_skip(int width, ByteReader *in)
{
	if (width > 0)
		bytes_take(in, width);
	else if (!bytes_done(in) && value_is_short(in->next))
		bytes_take(in, VARSIZE_SHORT(in->next));
	else
		value_take_frame(in);
}

static inline bool
type_is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

#endif
