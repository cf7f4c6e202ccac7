/*
 * container.c
 *	  Arrays, records and ranges, element by element.
 *
 * PostgreSQL's own forms of these embed type OIDs, which change on restore.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rangetypes.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "codec/value.h"
#include "compat.h"

/* Elements carry their tag, or this for NULL, so a changed type is noticed. */
#define TAG_NULL 255

static void
put_element(ValueCodec *codec, Datum value, bool isnull, StringInfo out)
{
	*bytes_extend(out, 1) = (char) (isnull ? TAG_NULL : codec->tag);
	if (!isnull)
		value_encode(codec, value, out);
}

static Datum
get_element(ValueCodec *codec, ByteReader *in, bool *isnull)
{
	uint8 tag = (uint8) *bytes_take(in, 1);

	if ((*isnull = (tag == TAG_NULL)))
		return (Datum) 0;
	return tag == codec->tag ? value_decode(codec, in) : value_decode_narrower(codec, tag, in);
}

static void
put_string(const char *string, StringInfo out)
{
	bytes_put_uint(out, strlen(string));
	bytes_put(out, string, (int) strlen(string));
}

static char *
get_string(ByteReader *in)
{
	uint64 size = bytes_get_uint(in);

	return pnstrdup(bytes_take(in, size), size);
}

static void
encode_array(ValueCodec *codec, Datum value, StringInfo out)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	ValueCodec *element = codec->element;
	Datum *values;
	bool *nulls;
	int count;

	bytes_put_uint(out, ARR_NDIM(array));
	for (int i = 0; i < ARR_NDIM(array); i++)
	{
		bytes_put_int(out, ARR_DIMS(array)[i]);
		bytes_put_int(out, ARR_LBOUND(array)[i]);
	}
	deconstruct_array(array, ARR_ELEMTYPE(array), element->typlen, element->typbyval,
					  element->typalign, &values, &nulls, &count);
	for (int i = 0; i < count; i++)
		put_element(element, values[i], nulls[i], out);
	pfree(values);
	pfree(nulls);
}

static Datum
decode_array(ValueCodec *codec, ByteReader *in)
{
	ValueCodec *element = codec->element;
	uint64 ndim = bytes_get_uint(in);
	int dims[MAXDIM];
	int lbounds[MAXDIM];
	Datum *values;
	bool *nulls;
	int count;

	if (ndim > MAXDIM)
		bytes_corrupt();
	for (uint64 i = 0; i < ndim; i++)
	{
		dims[i] = (int) bytes_get_int(in);
		lbounds[i] = (int) bytes_get_int(in);
	}
	count = ArrayGetNItems((int) ndim, dims);
	if (count > in->end - in->next)
		bytes_corrupt();

	/* int2vector and oidvector have one dimension even when empty. */
	if (count == 0 && codec->type == INT2VECTOROID)
		return PointerGetDatum(buildint2vector(NULL, 0));
	if (count == 0 && codec->type == OIDVECTOROID)
		return PointerGetDatum(buildoidvector(NULL, 0));

	values = palloc(count * sizeof(Datum));
	nulls = palloc(count * sizeof(bool));
	for (int i = 0; i < count; i++)
		values[i] = get_element(element, in, &nulls[i]);
	return PointerGetDatum(construct_md_array(values, nulls, (int) ndim, dims, lbounds,
											  get_element_type(codec->type), element->typlen,
											  element->typbyval, element->typalign));
}

static ValueCodec *
field_codec(ValueCodec *record, Oid type)
{
	MemoryContext caller;
	ListCell *cell;

	type = getBaseType(type);
	foreach(cell, record->fields)
		if (((ValueCodec *) lfirst(cell))->type == type)
			return lfirst(cell);

	caller = MemoryContextSwitchTo(record->context);
	record->fields = lappend(record->fields, value_codec(type));
	MemoryContextSwitchTo(caller);
	return llast(record->fields);
}

static char *
format_collation(Oid collation)
{
	HeapTuple tuple = SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));
	Form_pg_collation form;
	char *name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", collation);
	form = (Form_pg_collation) GETSTRUCT(tuple);
	name = quote_qualified_identifier(get_namespace_name(form->collnamespace),
									  NameStr(form->collname));
	ReleaseSysCache(tuple);
	return name;
}

/* A collation other than its type's follows the type's name, after a zero byte. */
static void
put_field_type(Form_pg_attribute field, StringInfo out)
{
	StringInfoData name;

	initStringInfo(&name);
	appendStringInfoString(
		&name, format_type_be_qualified(field->attisdropped ? BOOLOID : field->atttypid));
	if (!field->attisdropped && OidIsValid(field->attcollation) &&
		field->attcollation != get_typcollation(field->atttypid))
		appendStringInfo(&name, "%c%s", '\0', format_collation(field->attcollation));
	bytes_put_uint(out, name.len);
	bytes_put(out, name.data, name.len);
}

static void
get_field(ByteReader *in, TupleDesc shape, AttrNumber attnum)
{
	char *name = get_string(in);
	uint64 size = bytes_get_uint(in);
	const char *names = bytes_take(in, size);
	const char *collation = memchr(names, '\0', size);
	Oid type;
	int32 typmod;

	parseTypeString(pnstrdup(names, size), &type, &typmod, RAISE_ERRORS);
	TupleDescInitEntry(shape, attnum, name, type, -1, 0);
	if (collation++ != NULL)
		TupleDescInitEntryCollation(
			shape, attnum,
			DatumGetObjectId(DirectFunctionCall1(
				regcollationin, CStringGetDatum(pnstrdup(collation, names + size - collation)))));
}

/* An anonymous record has to say what its fields are, and does so by name. */
static void
put_shape(TupleDesc shape, StringInfo out)
{
	bytes_put_uint(out, shape->natts);
	for (int i = 0; i < shape->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(shape, i);

		put_string(NameStr(field->attname), out);
		put_field_type(field, out);
	}
}

static TupleDesc
get_shape(ByteReader *in)
{
	uint64 natts = bytes_get_uint(in);
	TupleDesc shape;

	if (natts > MaxTupleAttributeNumber)
		bytes_corrupt();
	shape = CreateTemplateTupleDesc((int) natts);
	for (AttrNumber attnum = 1; attnum <= shape->natts; attnum++)
		get_field(in, shape, attnum);
	return BlessTupleDesc(shape);
}

static void
encode_record(ValueCodec *codec, Datum value, StringInfo out)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc shape =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	Datum *values = palloc(shape->natts * sizeof(Datum));
	bool *nulls = palloc(shape->natts * sizeof(bool));

	heap_deform_tuple(&tuple, shape, values, nulls);
	if (codec->type == RECORDOID)
		put_shape(shape, out);
	for (int i = 0; i < shape->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(shape, i);

		if (!field->attisdropped)
			put_element(field_codec(codec, field->atttypid), values[i], nulls[i], out);
		else if (codec->type == RECORDOID)
			*bytes_extend(out, 1) = (char) TAG_NULL;
	}
	ReleaseTupleDesc(shape);
}

static Datum
decode_record(ValueCodec *codec, ByteReader *in)
{
	TupleDesc shape =
		codec->type == RECORDOID ? get_shape(in) : lookup_rowtype_tupdesc(codec->type, -1);
	Datum *values = palloc(shape->natts * sizeof(Datum));
	bool *nulls = palloc(shape->natts * sizeof(bool));
	HeapTuple tuple;

	for (int i = 0; i < shape->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(shape, i);

		/* Fields added to the type since are NULL, as they are in a table. */
		nulls[i] = true;
		if (!field->attisdropped && !bytes_done(in))
			values[i] = get_element(field_codec(codec, field->atttypid), in, &nulls[i]);
	}
	tuple = heap_form_tuple(shape, values, nulls);
	ReleaseTupleDesc(shape);
	return HeapTupleGetDatum(tuple);
}

static void
encode_range(ValueCodec *codec, Datum value, StringInfo out)
{
	RangeBound bounds[2];
	bool empty;

	range_deserialize(lookup_type_cache(codec->type, TYPECACHE_RANGE_INFO),
					  DatumGetRangeTypeP(value), &bounds[0], &bounds[1], &empty);
	for (int i = 0; i < 2 && !empty; i++)
	{
		bytes_put_uint(out, bounds[i].inclusive);
		put_element(codec->element, bounds[i].val, bounds[i].infinite, out);
	}
}

static Datum
decode_range(ValueCodec *codec, ByteReader *in)
{
	RangeBound bounds[2] = {{.lower = true}, {.lower = false}};
	bool empty = bytes_done(in);

	for (int i = 0; i < 2 && !empty; i++)
	{
		bounds[i].inclusive = bytes_get_uint(in) != 0;
		bounds[i].val = get_element(codec->element, in, &bounds[i].infinite);
	}
	return PointerGetDatum(range_serialize(lookup_type_cache(codec->type, TYPECACHE_RANGE_INFO),
										   &bounds[0], &bounds[1], empty SINCE_16(NULL)));
}

void
container_encode(ValueCodec *codec, Datum value, StringInfo out)
{
	check_stack_depth();
	if (codec->form == VALUE_ARRAY)
		encode_array(codec, value, out);
	else if (codec->form == VALUE_RECORD)
		encode_record(codec, value, out);
	else if (codec->form == VALUE_RANGE)
		encode_range(codec, value, out);
	else
		opaque_encode(codec, value, out);
}

Datum
container_decode(ValueCodec *codec, ByteReader *in)
{
	check_stack_depth();
	if (codec->form == VALUE_ARRAY)
		return decode_array(codec, in);
	if (codec->form == VALUE_RECORD)
		return decode_record(codec, in);
	if (codec->form == VALUE_RANGE)
		return decode_range(codec, in);
	return opaque_decode(codec, in);
}
