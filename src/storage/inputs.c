/*
 * inputs.c
 *	  Which sources each view reads, and which columns of the tables among them.
 *
 * A view's plan says the same, but this table can be read without locking the sources, and while
 * they are being dropped.  Columns go by name, which unlike their number survives a restore.  All
 * the views of a table use one id for a column.
 *
 * A table's log may still have a column that no view reads any more, so no id is used twice.  A
 * row that has the table's id as both view and source holds the next one, and is no Input.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "storage/inputs.h"
#include "storage/tables.h"

/* Record that a view reads a column, or with a NULL name the source itself. */
void
inputs_add(int64 view, int64 source, int column_id, const char *column_name)
{
	NameData name;

	namestrcpy(&name, column_name != NULL ? column_name : "");
	tables_insert(TABLE_INPUT,
				  (Datum[]){Int64GetDatum(view), Int64GetDatum(source), Int64GetDatum(column_id),
							NameGetDatum(&name)},
				  (bool[INPUT_COLUMNS]){[INPUT_COLUMN_NAME] = column_name == NULL});
	CommandCounterIncrement();
}

void
inputs_remove(int64 view)
{
	tables_delete(TABLE_INPUT, 1, &view, BTEqualStrategyNumber);
}

/* A table is being captured.  inputs_remove() with its id undoes this. */
void
inputs_begin_table(int64 source)
{
	inputs_add(source, source, 1, NULL);
}

/*
 * An id that no column of a captured table has had.  The caller has locked the table's writers out.
 * Version 0.1 kept no count, and numbered the columns that were in use from 1.
 */
int
inputs_new_column_id(int64 source)
{
	TableScan scan;
	int id;

	tables_scan_begin(&scan, TABLE_INPUT, SnapshotSelf);
	tables_scan_seek(&scan, 1, &source, BTEqualStrategyNumber, ForwardScanDirection);
	id = tables_scan_next(&scan) ? (int) tables_scan_int(&scan, INPUT_COLUMN_ID)
								 : MaxHeapAttributeNumber + 1;
	tables_scan_end(&scan);
	inputs_remove(source);
	inputs_add(source, source, id + 1, NULL);
	return id;
}

/* Either id may be 0, for any. */
static List *
read_inputs(int64 view, int64 source, Snapshot snapshot)
{
	List *inputs = NIL;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_INPUT, snapshot);
	tables_scan_seek(&scan, view != 0, &view, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
	{
		int64 its_source = tables_scan_int(&scan, INPUT_SOURCE);
		Input *input;

		if ((source != 0 && its_source != source) ||
			its_source == tables_scan_int(&scan, INPUT_VIEW))
			continue;
		inputs = lappend(inputs, input = palloc0(sizeof(Input)));
		input->view = tables_scan_int(&scan, INPUT_VIEW);
		input->source = its_source;
		input->column_id = (int) tables_scan_int(&scan, INPUT_COLUMN_ID);
		if (!scan.nulls[INPUT_COLUMN_NAME])
			input->column_name = *DatumGetName(scan.values[INPUT_COLUMN_NAME]);
	}
	tables_scan_end(&scan);
	return inputs;
}

/* In order of source */
List *
inputs_of_view(int64 view, Snapshot snapshot)
{
	return read_inputs(view, 0, snapshot);
}

/* As they are now, whatever our snapshot */
List *
inputs_of_source(int64 source)
{
	return read_inputs(0, source, SnapshotSelf);
}

/* The name is NULL for the source itself.  Returns NULL if there is no such input. */
const Input *
inputs_find(List *inputs, int64 source, const char *column_name)
{
	ListCell *cell;

	foreach(cell, inputs)
	{
		const Input *input = lfirst(cell);

		if (input->source == source &&
			strcmp(NameStr(input->column_name), column_name != NULL ? column_name : "") == 0)
			return input;
	}
	return NULL;
}

void
inputs_rename(int64 source, const char *old_name, const char *new_name)
{
	ListCell *cell;

	foreach(cell, inputs_of_source(source))
	{
		const Input *input = lfirst(cell);

		if (strcmp(NameStr(input->column_name), old_name) != 0)
			continue;
		tables_delete(TABLE_INPUT, 3, (int64[]){input->view, source, input->column_id},
					  BTEqualStrategyNumber);
		inputs_add(input->view, source, input->column_id, new_name);
	}
}
