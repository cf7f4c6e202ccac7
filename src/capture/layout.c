/*
 * layout.c
 *	  The columns of a table's changes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "capture/capture.h"
#include "storage/inputs.h"

static AttrNumber
find_column(Relation table, const char *name)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(table), name);

	if (attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of \"%s\", which a continuous view follows, does not exist",
					   name, RelationGetRelationName(table)));
	return attnum;
}

/* Fill in the last of "columns" and of "ids", which the caller has left for the flags. */
static StreamDef *
finish_layout(int64 source, Oid table, TupleDesc columns, int *ids)
{
	TupleDescInitEntry(columns, (AttrNumber) columns->natts, "flags", CHAROID, -1, 0);
	ids[columns->natts - 1] = 0;
	return streamdef_make(source, table, columns, ids);
}

/*
 * Make the layout that has the columns of some Inputs, each once and in order of id.  The types
 * are taken from "member", which may be any member of the source.
 */
StreamDef *
capture_layout(const Registration *source, Relation member, List *inputs)
{
	Bitmapset *used = NULL;
	TupleDesc columns;
	ListCell *cell;
	int *ids;

	foreach(cell, inputs)
		used = bms_add_member(used, ((const Input *) lfirst(cell))->column_id);
	used = bms_del_member(used, 0);
	columns = CreateTemplateTupleDesc(bms_num_members(used) + 1);
	ids = palloc(columns->natts * sizeof(int));
	foreach(cell, inputs)
	{
		const Input *input = lfirst(cell);
		int place = bms_member_index(used, input->column_id);

		if (place < 0)
			continue;
		ids[place] = input->column_id;
		TupleDescCopyEntry(columns, (AttrNumber) (place + 1), RelationGetDescr(member),
						   find_column(member, NameStr(input->column_name)));
	}
	return finish_layout(source->id, source->relation, columns, ids);
}

/* A view's table never loses a column, so their numbers serve as ids. */
StreamDef *
capture_layout_of_view(int64 view, Relation table)
{
	TupleDesc columns = CreateTemplateTupleDesc(RelationGetNumberOfAttributes(table) + 1);
	int *ids = palloc(columns->natts * sizeof(int));

	for (AttrNumber attnum = 1; attnum < columns->natts; attnum++)
	{
		TupleDescCopyEntry(columns, attnum, RelationGetDescr(table), attnum);
		ids[attnum - 1] = attnum;
	}
	return finish_layout(view, RelationGetRelid(table), columns, ids);
}

ColumnMap *
capture_map(const StreamDef *layout, Relation member)
{
	ColumnMap *mapping = palloc0(sizeof(ColumnMap));

	mapping->layout = layout;
	mapping->flags = layout->relid != RelationGetRelid(member) ? CHANGE_INHERITED : 0;
	mapping->ncolumns = layout->columns->natts - 1;
	mapping->attnums = palloc(mapping->ncolumns * sizeof(AttrNumber));
	for (int i = 0; i < mapping->ncolumns; i++)
	{
		mapping->attnums[i] =
			find_column(member, NameStr(TupleDescAttr(layout->columns, i)->attname));
		mapping->last = Max(mapping->last, mapping->attnums[i]);
	}
	return mapping;
}

/* Encode a member's row as a change, replacing what "out" holds. */
void
capture_encode(const ColumnMap *mapping, TupleTableSlot *slot, int flags, StringInfo out)
{
	const RowCodec *codec = mapping->layout->codec;

	slot_getsomeattrs(slot, mapping->last);
	out->len = 0;
	row_begin(codec, out);
	for (int i = 0; i < mapping->ncolumns; i++)
	{
		int field = mapping->attnums[i] - 1;

		if (slot->tts_isnull[field])
			row_set_null(out->data, i);
		else
			value_encode(codec->columns[i], slot->tts_values[field], out);
	}
	*bytes_extend(out, 1) = (char) (flags | mapping->flags);
}

/* Likewise, for values that are already in the layout's order */
void
capture_encode_row(const StreamDef *layout, const Datum *values, const bool *nulls, int flags,
				   StringInfo out)
{
	RowCodec without_flags = *layout->codec;

	without_flags.ncolumns--;
	out->len = 0;
	row_encode(&without_flags, values, nulls, out);
	*bytes_extend(out, 1) = (char) flags;
}
