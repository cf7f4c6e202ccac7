/*
 * widening.c
 *	  Changing a column's type to one that holds all of its values as they are.
 *
 * No stored event or state is rewritten for such a change, so codec/value.c must be able to read
 * the narrower form of each type that is accepted here.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"

#include "command/widening.h"

ColumnType
widening_type_of(Oid relid, AttrNumber attnum)
{
	ColumnType column;

	get_atttypetypmodcoll(relid, attnum, &column.type, &column.typmod, &column.collation);
	return column;
}

/* The digits of an integer type's greatest value; 0 for any other type */
static int
integer_digits(Oid type)
{
	return type == INT2OID ? 5 : type == INT4OID ? 10 : type == INT8OID ? 19 : 0;
}

static int
precision_of(int32 typmod)
{
	return (typmod - VARHDRSZ) >> 16;
}

static int
scale_of(int32 typmod)
{
	return (typmod - VARHDRSZ) & 0xffff;
}

/* A greater scale would add zeros to the values in tables, and not to those in events or state. */
static bool
numeric_holds(int32 typmod, ColumnType from)
{
	if (from.type == NUMERICOID)
		return typmod < 0 || (from.typmod >= 0 && scale_of(typmod) == scale_of(from.typmod) &&
							  precision_of(typmod) >= precision_of(from.typmod));
	return integer_digits(from.type) > 0 &&
		   (typmod < 0 ||
			(scale_of(typmod) == 0 && precision_of(typmod) >= integer_digits(from.type)));
}

static bool
holds(ColumnType to, ColumnType from)
{
	if (to.type == from.type && to.typmod == from.typmod)
		return true;
	if (type_is_array(to.type) && type_is_array(from.type))
		return holds((ColumnType){get_element_type(to.type), to.typmod},
					 (ColumnType){get_element_type(from.type), from.typmod});
	if (to.type == NUMERICOID)
		return numeric_holds(to.typmod, from);
	if (to.type == TEXTOID || to.type == VARCHAROID)
		return (from.type == TEXTOID || from.type == VARCHAROID) &&
			   (to.typmod < 0 || (from.typmod >= 0 && to.typmod >= from.typmod));
	return integer_digits(from.type) > 0 && integer_digits(to.type) > integer_digits(from.type);
}

/* This includes changing a type to itself. */
bool
widening_is_allowed(ColumnType from, ColumnType to)
{
	return to.collation == from.collation && holds(to, from);
}

/* Is a raw USING expression just the column, under any casts that widen it? */
static bool
only_casts(const Node *expression, const char *column, ColumnType from)
{
	const ColumnRef *name = (const ColumnRef *) expression;
	ColumnType to;

	if (IsA(expression, ColumnRef))
		return IsA(llast(name->fields), String) && strcmp(strVal(llast(name->fields)), column) == 0;
	if (!IsA(expression, TypeCast))
		return false;
	typenameTypeIdAndMod(NULL, ((const TypeCast *) expression)->typeName, &to.type, &to.typmod);
	return holds(to, from) && only_casts(((const TypeCast *) expression)->arg, column, from);
}

/* Does an ALTER COLUMN ... TYPE only widen a column of the given type? */
bool
widening_is_command(const AlterTableCmd *change, ColumnType from)
{
	ColumnDef *column = castNode(ColumnDef, change->def);
	ColumnType to;

	Assert(change->subtype == AT_AlterColumnType);
	typenameTypeIdAndMod(NULL, column->typeName, &to.type, &to.typmod);
	to.collation = GetColumnDefCollation(NULL, column, to.type);
	return widening_is_allowed(from, to) &&
		   (column->raw_default == NULL || only_casts(column->raw_default, change->name, from));
}
