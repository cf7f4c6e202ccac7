/*
 * arrangement.c
 *	  The rows of one input of a join, by key.
 *
 * Where rows leave, a group is in the order of their hashes, so that neither finding a row nor
 * removing it costs much as groups grow.  Where none does, rows are appended, which rewrites
 * the fewest blocks.  Only copies that follow each other are then kept as one.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "state/arrangement.h"

/* A group that only grows has its last leaf written with each new row, so keep that small. */
#define GROWING_LEAF_ROWS 16

static void
encode_group(void *owner, void *payload, StringInfo out)
{
	rows_encode(payload, ((const Arrangement *) owner)->shape, out);
}

static void
decode_group(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	rows_decode(payload, ((const Arrangement *) owner)->shape, in, table);
}

/* Say how a key is hashed and compared, and set its type as the State has it. */
static void
prepare_key(Arrangement *self, int number, TupleDesc *columns, TupleDesc keys, KeyColumn *own)
{
	const JoinKey *key = &self->keys[number];
	int input = self->input;
	bool builtin = key->opno < FirstGenbkiObjectId;
	KeyColumn *probing = &self->probing[number];
	Oid types[2];
	Oid hashes[2];
	Oid operators[2];
	Oid type;

	op_input_types(key->opno, &types[0], &types[1]);
	TupleDescCopyEntry(keys, (AttrNumber) (number + 1), columns[input],
					   (AttrNumber) (key->columns[input] + 1));
	if (builtin && types[0] != types[1] && type_is_integer(types[0]) && type_is_integer(types[1]))
	{
		TupleDescInitEntry(keys, (AttrNumber) (number + 1), "key", INT8OID, -1, 0);
		for (int i = 0; i < 2; i++)
			self->widths[i][number] = get_typlen(types[i]);
		types[0] = types[1] = INT8OID;
	}
	*own = *probing =
		key_columns(key_select_columns(keys, bms_make_singleton(number)), MATCH_IDENTICAL)[0];
	type = types[0] == ANYENUMOID ? getBaseType(TupleDescAttr(keys, number)->atttypid) : types[0];
	if (builtin && types[0] == types[1] && key_equality_is_identity(type, key->collation))
		return;

	if (!get_op_hash_functions(key->opno, &hashes[0], &hashes[1]) ||
		!get_compatible_hash_operators(key->opno, &operators[0], &operators[1]))
		elog(ERROR, "could not find hash functions for operator %u", key->opno);
	key_use_operator(own, operators[input], hashes[input], key->collation);
	key_use_operator(probing, key->opno, hashes[!input], key->collation);
	probing->swapped = input == 1;
}

/* "columns" are those of both inputs.  The keys must outlast the Arrangement. */
Arrangement *
arrangement_create(TupleDesc *columns, int input, const JoinKey *keys, int nkeys, bool only_grows)
{
	static const PayloadMethods group_methods = {.encode = encode_group, .decode = decode_group};
	static const RowListMethods by_hash = {.rank = rows_rank_by_hash};
	Arrangement *self = palloc0(sizeof(Arrangement));
	TupleDesc key_types = CreateTemplateTupleDesc(nkeys);
	KeyColumn *own = palloc(nkeys * sizeof(KeyColumn));

	self->shape = held_shape(columns[input]);
	self->shape->methods = only_grows ? NULL : &by_hash;
	self->shape->owner = self->shape;
	if ((self->shape->keeps_end = only_grows))
		self->shape->leaf_rows = GROWING_LEAF_ROWS;
	self->input = input;
	self->only_grows = only_grows;
	self->keys = keys;
	self->probing = palloc(nkeys * sizeof(KeyColumn));
	for (int i = 0; i < 2; i++)
		self->widths[i] = palloc0(nkeys * sizeof(int));
	for (int i = 0; i < nkeys; i++)
		prepare_key(self, i, columns, key_types, &own[i]);
	self->state =
		state_create(key_types, MATCH_IDENTICAL, sizeof(RowList), &group_methods, self, false);
	self->state->keys = own;
	return self;
}

/* Rows that match have the same shard, since the two inputs' hash functions are of one family. */
Sharding
arrangement_sharding(const Arrangement *self)
{
	Sharding sharding = {self->state, NIL, self->widths[self->input]};

	for (int i = 0; i < self->state->nkeys; i++)
		sharding.columns = lappend_int(sharding.columns, self->keys[i].columns[self->input]);
	return sharding;
}

/* A key column as the State has it, given its entry in Arrangement.widths */
Datum *
arrangement_widen(Datum *values, int count, int width)
{
	Datum *wide;

	if (width == 0 || width == sizeof(int64))
		return values;
	wide = palloc(count * sizeof(Datum));
	for (int row = 0; row < count; row++)
		wide[row] = Int64GetDatum(width == sizeof(int32) ? DatumGetInt32(values[row])
														 : DatumGetInt16(values[row]));
	return wide;
}

/* The key columns of a batch of one input, in the current memory context */
static Batch
keys_of(const Arrangement *self, const Batch *batch, int input)
{
	int nkeys = self->state->nkeys;
	Batch keys = {.values = palloc(nkeys * sizeof(Datum *)),
				  .nulls = palloc(nkeys * sizeof(bool *))};

	for (int i = 0; i < nkeys; i++)
	{
		int column = self->keys[i].columns[input];

		keys.values[i] =
			arrangement_widen(batch->values[column], batch->nrows, self->widths[input][i]);
		keys.nulls[i] = batch->nulls[column];
	}
	return keys;
}

static void
set_groups(const Arrangement *self, StateEntry *const *entries, int count, RowList **groups)
{
	for (int row = 0; row < count; row++)
		if ((groups[row] =
				 entries[row] != NULL ? state_payload(self->state, entries[row]) : NULL) != NULL)
			rows_prefetch(groups[row]);
}

/* For each row of the other input, the group that matches it, or NULL */
void
arrangement_probe(const Arrangement *self, StateTable *table, const Batch *other, RowList **groups)
{
	Batch keys = keys_of(self, other, !self->input);
	StateEntry *entries[BATCH_ROWS];

	state_look_up(table, self->probing, keys.values, keys.nulls, other->nrows, entries);
	for (int i = 0; i < self->state->nkeys; i++)
		for (int row = 0; row < other->nrows; row++)
			entries[row] = keys.nulls[i][row] ? NULL : entries[row];
	set_groups(self, entries, other->nrows, groups);
}

/*
 * For each row of the Arrangement's own input, its group, which may be empty.  Rows whose keys
 * have NULLs have groups too, which nothing matches.  arrangement_tidy() must follow.
 */
void
arrangement_touch(const Arrangement *self, StateTable *table, const Batch *batch, RowList **groups)
{
	Batch keys = keys_of(self, batch, self->input);
	StateEntry *entries[BATCH_ROWS];

	state_touch(table, keys.values, keys.nulls, batch->nrows, entries);
	set_groups(self, entries, batch->nrows, groups);
}

/* Remove those of some groups that are empty. */
void
arrangement_tidy(StateTable *table, RowList **groups, int count)
{
	for (int i = 0; i < count; i++)
		if (rows_count(groups[i]) == 0 &&
			(state_entry_of(table->state, groups[i])->flags & ENTRY_LIVE))
			state_remove(table, state_entry_of(table->state, groups[i]));
}

static void
set_note(Held *row, int64 copies, int64 matches)
{
	if (unlikely(copies > PG_UINT32_MAX || matches > PG_INT32_MAX))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a row of a join has too many copies or matches"),
				errhint("Group the join's inputs before joining them."));
	row->note = matches << 32 | copies;
}

/* Is the row that the shape holds in a group?  Sets *index to where it is, or else belongs. */
static bool
find_row(const Arrangement *self, const RowList *group, int64 hash, int64 *index)
{
	const HeldShape *shape = self->shape;
	bool found;

	if (!self->only_grows)
		return rows_find_same(group, shape, hash, index);
	found = rows_count(group) > 0 && arranged_copies(rows_last(group)) < PG_UINT32_MAX &&
			held_is_same(shape, rows_last(group), shape->values, shape->nulls);
	*index = rows_count(group) - found;
	return found;
}

/*
 * Add a row of a batch to its group, or remove it, as its weight says.  If its last copy has
 * left, return that for the caller to free.
 */
Held *
arrangement_change(const Arrangement *self, StateTable *table, RowList *group, const Batch *batch,
				   int row, int64 matches)
{
	const HeldShape *shape = self->shape;
	int32 weight = batch->weights[row];
	int64 hash;
	int64 index;
	Held *held;

	Assert(weight > 0 || !self->only_grows);
	batch_get_row(batch, row, shape->ncolumns, shape->values, shape->nulls);
	hash = self->only_grows ? 0 : held_hash(shape, shape->values, shape->nulls);
	if (!find_row(self, group, hash, &index))
	{
		if (unlikely(weight < 0))
			count_underflow("a join");
		held = held_create(shape, shape->values, shape->nulls, hash, table->context);
		set_note(held, 1, matches);
		rows_insert(group, index, held, shape, table);
		return NULL;
	}
	if (arranged_copies(rows_at(group, index)) + weight == 0)
		return rows_take(group, index);
	held = rows_touch(group, index);
	set_note(held, arranged_copies(held) + weight, matches);
	return NULL;
}

/* A row gains or loses a match in the other input.  Returns how many it then has. */
int64
arrangement_count_match(StateTable *table, RowList *group, int64 index, int32 weight)
{
	Held *row = rows_touch(group, index);
	int64 matches = arranged_matches(row);

	state_touch_entry(table, state_entry_of(table->state, group));
	set_note(row, arranged_copies(row), count_add_weight(&matches, weight, "a join"));
	return matches;
}
