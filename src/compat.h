/*
 * compat.h
 *	  Everything that differs between the supported major versions.
 */
#ifndef STREAM_COMPAT_H
#define STREAM_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "stream requires PostgreSQL 15 or later"
#endif

#define RAISE_ERRORS false
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define COMPAT_NO_RESULT_RELATIONS
#define COMPAT_NO_EXTRA
#define CompatUpdateIndexes bool
#define compat_update_moved(indexes) (indexes)
#define compat_init_range_table(estate, rte, updated) \
	((rte)->updatedCols = (updated), ExecInitRangeTable(estate, list_make1(rte)))
#define compat_insert_index_tuples(target, slot, estate) \
	ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL)
#define compat_update_index_tuples(target, slot, estate, indexes) \
	ExecInsertIndexTuples(target, slot, estate, true, false, NULL, NIL)
#define compat_before_update(estate, recheck, target, old, slot) \
	ExecBRUpdateTriggers(estate, recheck, target, old, NULL, slot, NULL)
#define compat_before_delete(estate, recheck, target, old) \
	ExecBRDeleteTriggers(estate, recheck, target, old, NULL, NULL)
#define compat_check_permissions(query) ExecCheckRTPerms((query)->rtable, true)
#define compat_storage(rel) ((rel)->rd_node.relNode)
#define compat_owns_database(database) pg_database_ownercheck(database, GetUserId())
#define compat_flatten_group_exprs(query) ((void) 0)
#define compat_range_serialize(type, lower, upper, empty) range_serialize(type, lower, upper, empty)
#define compat_index_beginscan(table, index, snapshot, nkeys) \
	index_beginscan(table, index, snapshot, nkeys, 0)
#define compat_foreignscan_path(root, rel, startup, total) \
	create_foreignscan_path(root, rel, NULL, (rel)->rows, startup, total, NIL, \
							(rel)->lateral_relids, NULL, NIL)

#endif
