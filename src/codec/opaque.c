/*
 * opaque.c
 *	  Values of the types that have no stored form of their own.
 *
 * Most are stored as text.  But the text of some built-in types does not give the
 * value back.  Those have an exact form instead, which begins with a zero byte, as
 * no text can.  Either may be met for any type, since version 0.1 wrote only text.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/multirangetypes.h"
#include "utils/typcache.h"

#include "codec/value.h"

const LabelMethods *value_labels;

/*
 * The text of these loses the grouping of operators, or cannot be read.  They have no OIDs to
 * lose.
 */
static bool
is_stored_whole(Oid type)
{
	return type == TSQUERYOID || type == JSONPATHOID || type == PG_NODE_TREEOID;
}

/* The text of these is a bare name, which may be overloaded. */
static bool
needs_argument_types(Oid type)
{
	return type == REGPROCOID || type == REGOPEROID;
}

static void
pin_setting(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/* regclass and its kin name objects, and must do so alike for the writer and for every reader. */
static int
pin_search_path(const ValueCodec *codec)
{
	int level = NewGUCNestLevel();

	if (codec->type < FirstGenbkiObjectId && codec->typlen == sizeof(Oid))
		pin_setting("search_path", "pg_catalog, pg_temp");
	return level;
}

/* Write text that reads back the same under any settings. */
static void
put_text(ValueCodec *codec, Datum value, StringInfo out)
{
	int level = pin_search_path(codec);
	char *string;

	if (DateStyle != USE_ISO_DATES)
		pin_setting("DateStyle", "ISO");
	if (IntervalStyle != INTSTYLE_POSTGRES)
		pin_setting("IntervalStyle", "postgres");
	if (extra_float_digits < 1)
		pin_setting("extra_float_digits", "3");
	if (needs_argument_types(codec->type))
		string = OidOutputFunctionCall(
			codec->type == REGPROCOID ? F_REGPROCEDUREOUT : F_REGOPERATOROUT, value);
	else
		string = OutputFunctionCall(&codec->output, value);
	AtEOXact_GUC(true, level);
	bytes_put(out, string, (int) strlen(string));
}

static Datum
get_text(ValueCodec *codec, const ByteReader *in, bool exact)
{
	char *string = pnstrdup(in->next, in->end - in->next);
	int level = pin_search_path(codec);
	Datum value;

	if (exact)
		value = OidInputFunctionCall(codec->type == REGPROCOID ? F_REGPROCEDUREIN : F_REGOPERATORIN,
									 string, InvalidOid, -1);
	else
		value = InputFunctionCall(&codec->input, string, codec->ioparam, -1);
	AtEOXact_GUC(true, level);
	return value;
}

static TypeCacheEntry *
range_type_of(const ValueCodec *multirange)
{
	return lookup_type_cache(multirange->element->type, TYPECACHE_RANGE_INFO);
}

static void
put_ranges(ValueCodec *codec, Datum value, StringInfo out)
{
	RangeType **ranges;
	int32 count;

	multirange_deserialize(range_type_of(codec), DatumGetMultirangeTypeP(value), &count, &ranges);
	for (int i = 0; i < count; i++)
		value_encode(codec->element, RangeTypePGetDatum(ranges[i]), out);
}

static Datum
get_ranges(ValueCodec *codec, ByteReader *in)
{
	/* Each takes a byte at least. */
	RangeType **ranges =
		palloc_extended((in->end - in->next) * sizeof(RangeType *), MCXT_ALLOC_HUGE);
	int32 count = 0;

	while (!bytes_done(in))
		ranges[count++] = DatumGetRangeTypeP(value_decode(codec->element, in));
	return MultirangeTypePGetDatum(
		make_multirange(codec->type, range_type_of(codec), count, ranges));
}

void
opaque_encode(ValueCodec *codec, Datum value, StringInfo out)
{
	if (codec->element != NULL || is_stored_whole(codec->type) || needs_argument_types(codec->type))
		*bytes_extend(out, 1) = '\0';

	if (codec->element != NULL)
		put_ranges(codec, value, out);
	else if (is_stored_whole(codec->type))
	{
		const struct varlena *whole = PG_DETOAST_DATUM_PACKED(value);

		bytes_put(out, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
	}
	else if (codec->is_enum)
	{
		const char *name = value_labels->name_of(codec->type, DatumGetObjectId(value));

		bytes_put(out, name, (int) strlen(name));
	}
	else
		put_text(codec, value, out);
}

Datum
opaque_decode(ValueCodec *codec, ByteReader *in)
{
	if (codec->is_enum)
		return ObjectIdGetDatum(
			value_labels->value_of(codec->type, pnstrdup(in->next, in->end - in->next)));
	if (bytes_done(in) || *in->next != '\0')
		return get_text(codec, in, false);

	in->next++;
	if (codec->element != NULL)
		return get_ranges(codec, in);
	if (is_stored_whole(codec->type))
		return PointerGetDatum(cstring_to_text_with_len(in->next, (int) (in->end - in->next)));
	if (!needs_argument_types(codec->type))
		bytes_corrupt();
	return get_text(codec, in, true);
}
