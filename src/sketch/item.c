/*
 * item.c
 *	  Values that a sketch keeps whole, as bytes.
 *
 * An aggregate that returns values of their own type keeps them in the codec's
 * form.  Decoding trusts that form, so it must never come from a user.  The
 * sketch types, which do, keep JSON in UTF-8, which can be checked and read
 * without knowing the type.
 *
 * Results are in the current memory context.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "sketch/item.h"

ItemType *
item_type(Oid type, MemoryContext context)
{
	ItemType *result;

	if (!OidIsValid(type))
		elog(ERROR, "could not determine the type of a sketch's values");
	result = MemoryContextAllocZero(context, sizeof(ItemType));
	result->oid = getBaseType(type);
	result->context = context;
	return result;
}

static ValueCodec *
codec_of(ItemType *type)
{
	if (type->codec == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(type->context);

		type->codec = value_codec(type->oid);
		MemoryContextSwitchTo(caller);
	}
	return type->codec;
}

SketchItem
item_encode(ItemType *type, Datum value)
{
	StringInfoData out;

	initStringInfo(&out);
	value_encode(codec_of(type), value, &out);
	return item_borrow(out.data, out.len);
}

/* The result may point into the item. */
Datum
item_decode(ItemType *type, SketchItem item)
{
	ByteReader in = {item.data, item.data + item.size};

	return value_decode(codec_of(type), &in);
}

/* to_jsonb learns the type of its argument from the expression that calls it. */
static FmgrInfo *
to_jsonb_of(ItemType *type)
{
	if (type->to_jsonb == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(type->context);
		List *arguments = list_make1(makeNullConst(type->oid, -1, InvalidOid));
		FmgrInfo *function = palloc(sizeof(FmgrInfo));

		fmgr_info(F_TO_JSONB, function);
		fmgr_info_set_expr((Node *) makeFuncExpr(F_TO_JSONB, JSONBOID, arguments, InvalidOid,
												 InvalidOid, COERCE_EXPLICIT_CALL),
						   function);
		type->to_jsonb = function;
		MemoryContextSwitchTo(caller);
	}
	return type->to_jsonb;
}

SketchItem
item_json(ItemType *type, Datum value)
{
	Jsonb *document = DatumGetJsonbP(FunctionCall1(to_jsonb_of(type), value));
	char *json = JsonbToCString(NULL, &document->root, VARSIZE(document));

	json = pg_server_to_any(json, (int) strlen(json), PG_UTF8);
	return item_borrow(json, (int) strlen(json));
}

/* Returns jsonb, or raises an error if the item is not JSON in UTF-8. */
Datum
item_parse_json(SketchItem item)
{
	char *json = palloc(item.size + 1);

	CHECK_FOR_INTERRUPTS();
	memcpy(json, item.data, item.size);
	json[item.size] = '\0';
	return DirectFunctionCall1(jsonb_in,
							   CStringGetDatum(pg_any_to_server(json, item.size, PG_UTF8)));
}
