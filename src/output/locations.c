/*
 * locations.c
 *	  Where the rows of a view's table are.
 *
 * To remove a row we must find it, and the table need have no index.  So the location of each
 * row that may yet be removed is kept in a State, in the row's section, under a hash of its key.
 * A row that is updated within its page keeps its key and its location, and so changes no entry.
 *
 * An aggregate that writes the table directly has an entry for each row already, and keeps the
 * locations there, through Batch.places.  The State then has only those that a replay has found,
 * until their rows change.
 *
 * The hash only narrows the search: table.c compares a row's contents before it touches it.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/float.h"
#include "utils/rel.h"

#include "compat.h"
#include "output/locations.h"

#define PREFETCH_ROWS 16

static void
release_place(void *owner, void *payload)
{
	Place *place = payload;

	if (place->more != NULL)
		pfree(place->more);
}

static void
encode_place(void *owner, void *payload, StringInfo out)
{
	Place *place = payload;

	bytes_put_uint(out, ItemPointerGetBlockNumber(&place->first));
	bytes_put_uint(out,
				   (uint64) ItemPointerGetOffsetNumber(&place->first) << 1 | (place->more != NULL));
	if (place->more != NULL)
		rows_encode(place->more, ((const Locations *) owner)->shape, out);
}

static void
decode_place(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	Place *place = payload;
	BlockNumber block = (BlockNumber) bytes_get_uint(in);
	uint64 offset = bytes_get_uint(in);

	ItemPointerSet(&place->first, block, (OffsetNumber) (offset >> 1));
	if ((offset & 1) == 0)
		return;
	place->more = MemoryContextAllocZero(table->context, sizeof(RowList));
	rows_decode(place->more, ((const Locations *) owner)->shape, in, table);
}

/*
 * What the locations rest on.  VACUUM FULL, CLUSTER and a restore move every row, and a new
 * definition may have another key.
 */
uint64
locations_stamp(const Dataflow *dataflow)
{
	Relation table = table_open(dataflow->plan->view->table, NoLock);
	uint64 stamp = key_mix(dataflow->stamp, compat_storage(table));
	Bitmapset *key = plan_result_key(dataflow->plan);

	for (int column = -1; (column = bms_next_member(key, column)) >= 0;)
		stamp = key_mix(stamp, column);
	table_close(table, NoLock);
	return stamp | 1;
}

static Locations *
make_locations(Operator *output, TupleDesc columns)
{
	static const PayloadMethods methods = {release_place, encode_place, decode_place};
	const Dataflow *dataflow = output->dataflow;
	Bitmapset *key = plan_result_key(dataflow->plan);
	Locations *self = palloc0(sizeof(Locations));

	self->shape = held_shape(CreateTemplateTupleDesc(0));
	self->seed = dataflow->view;
	self->codec = row_codec_for(columns);
	self->types = key_columns(columns, MATCH_IDENTICAL);
	self->keys = palloc(columns->natts * sizeof(int));
	for (int column = -1; (column = bms_next_member(key, column)) >= 0;)
		self->keys[self->nkeys++] = column;
	self->state =
		state_create(state_bigint_key(), MATCH_IDENTICAL, sizeof(Place), &methods, self, false);
	return self;
}

/* Locations that are needed only within a step */
Locations *
locations_create_temporary(Operator *output, TupleDesc columns)
{
	Locations *self = make_locations(output, columns);

	operator_spill(output, self->state);
	return self;
}

/* The locations are the output's state.  They start empty unless the view goes on as it was. */
Locations *
locations_create(Operator *output, TupleDesc columns)
{
	const Dataflow *dataflow = output->dataflow;
	Locations *self = make_locations(output, columns);

	operator_keep(output, self->state, 0, NO_INPUT);
	if (dataflow->replayed != NULL || !dataflow->resumes)
		state_drop_tables(self->state, NO_SECTION);
	store_set_part_stamp(self->state->parts[PART_OF_ENTRIES], locations_stamp(dataflow));
	return self;
}

static inline Datum
plain_value(const Locations *self, int column, Datum value)
{
	if (likely(!locations_is_nan(self, column, value)))
		return value;
	return self->codec->columns[column]->type == FLOAT8OID ? Float8GetDatum(get_float8_nan())
														   : Float4GetDatum(get_float4_nan());
}

/* Append the form in which rows are compared, which has no padding and no OIDs. */
void
locations_encode_row(const Locations *self, const Datum *values, const bool *nulls,
					 StringInfo image)
{
	int start = image->len;

	row_begin(self->codec, image);
	for (int i = 0; i < self->codec->ncolumns; i++)
	{
		ValueCodec *codec = self->codec->columns[i];

		if (nulls[i])
			row_set_null(image->data + start, i);
		else
			value_encode(codec, plain_value(self, i, values[i]), image);
	}
}

static inline uint64
mix_value(const Locations *self, uint64 hash, int column, Datum value, bool isnull)
{
	return self->seed +
		   key_mix(hash,
				   isnull ? 1 : key_hash(&self->types[column], plain_value(self, column, value)));
}

/* The State's key for each of a batch's rows */
void
locations_hash(const Locations *self, Datum *const *values, bool *const *nulls, int nrows,
			   Datum *hashes)
{
	for (int row = 0; row < nrows; row++)
		hashes[row] = self->seed;
	for (int i = 0; i < self->nkeys; i++)
		for (int row = 0, column = self->keys[i]; row < nrows; row++)
		{
			/* An operator that emits at its flush points into rows that have long been idle. */
			if (!self->types[column].typbyval && row + PREFETCH_ROWS < nrows)
			{
				state_prefetch(DatumGetPointer(values[column][row + PREFETCH_ROWS]));
				state_prefetch(DatumGetPointer(values[column][row + PREFETCH_ROWS]) + 64);
			}
			hashes[row] =
				mix_value(self, hashes[row], column, values[column][row], nulls[column][row]);
		}
}

void
locations_add(Locations *self, StateTable *table, StateEntry *entry, ItemPointerData location)
{
	Place *place = state_payload(self->state, entry);

	state_amend_entry(table, entry);
	if (!ItemPointerIsValid(&place->first))
	{
		place->first = location;
		return;
	}
	if (place->more == NULL)
		place->more = MemoryContextAllocZero(table->context, sizeof(RowList));
	rows_append(place->more,
				held_create(self->shape, NULL, NULL, locations_pack(location), table->context),
				self->shape, table);
}

/* Add the location of one row. */
void
locations_put(Locations *self, TimestampTz section, const Datum *values, const bool *nulls,
			  ItemPointerData location)
{
	StateTable *table = state_table(self->state, section, true);
	uint64 hash = self->seed;

	for (int i = 0; i < self->nkeys; i++)
		hash = mix_value(self, hash, self->keys[i], values[self->keys[i]], nulls[self->keys[i]]);
	locations_add(self, table, state_touch_bigint(table, (int64) hash), location);
}

ItemPointerData
locations_at(const Place *place, int64 index)
{
	return index == 0 ? place->first : locations_unpack(rows_at(place->more, index - 1)->time);
}

/* Remove one of an entry's locations.  locations_tidy() must follow before room is made. */
void
locations_take(Locations *self, StateTable *table, StateEntry *entry, int64 index)
{
	Place *place = state_payload(self->state, entry);
	Held *taken;

	state_amend_entry(table, entry);
	if (place->more == NULL)
	{
		place->first = (ItemPointerData){0};
		return;
	}
	taken = rows_take(place->more, index > 0 ? index - 1 : rows_count(place->more) - 1);
	if (index == 0)
		place->first = locations_unpack(taken->time);
	pfree(taken);
	if (rows_count(place->more) > 0)
		return;
	pfree(place->more);
	place->more = NULL;
}

/* Remove an entry if it has no location left. */
void
locations_tidy(Locations *self, StateTable *table, StateEntry *entry)
{
	if ((entry->flags & ENTRY_LIVE) && locations_count(state_payload(self->state, entry)) == 0)
		state_remove(table, entry);
}
