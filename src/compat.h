/*
 * compat.h
 *	  Everything that differs between the supported major versions.
 *
 * The macros expand where they are used, so their headers are included there.
 */
#ifndef STREAM_COMPAT_H
#define STREAM_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "stream requires PostgreSQL 15 or later"
#endif

/* Arguments that a function has only from some version on */
#if PG_VERSION_NUM >= 160000
#define SINCE_16(...) , __VA_ARGS__
#else
#define SINCE_16(...)
#endif

#if PG_VERSION_NUM >= 170000
#define SINCE_17(...) , __VA_ARGS__
#define compat_sets_expression(change) ((change)->subtype == AT_SetExpression)
#else
#define SINCE_17(...)
#define compat_sets_expression(change) false
#endif

#if PG_VERSION_NUM >= 180000
#define SINCE_18(...) , __VA_ARGS__
#define UNTIL_17(...)
#define compat_without_overlaps(key) ((key)->without_overlaps)
#else
#define compat_without_overlaps(key) false
#define SINCE_18(...)
#define UNTIL_17(...) , __VA_ARGS__
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"

#define RAISE_ERRORS NULL
#define compat_all_settings(count) get_guc_variables(count)
#define compat_enable_trigger_always(rel, name) \
	EnableDisableTrigger(rel, name, InvalidOid, TRIGGER_FIRES_ALWAYS, false, false, \
						 ShareRowExclusiveLock)
#define compat_share_permissions(query, other) ((query)->rteperminfos = (other)->rteperminfos)
#define compat_add_range_table(query, other) \
	CombineRangeTables(&(query)->rtable, &(query)->rteperminfos, (other)->rtable, \
					   (other)->rteperminfos)
#define compat_erase_permissions(rte) ((void) 0)
#define compat_flatten_aliases(query, node) flatten_join_alias_vars(NULL, query, node)
#define compat_zone_abbreviation(name, type, offset, zone) \
	((void) DecodeTimezoneAbbrev(0, name, type, offset, zone, &(DateTimeErrorExtra){0}))
#define compat_limit_nulling(var, joins) \
	((var)->varnullingrels = bms_intersect((var)->varnullingrels, joins))
#define compat_add_nulling(var, join) \
	((var)->varnullingrels = bms_add_member((var)->varnullingrels, join))
#define compat_may_execute(function) \
	(object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK)
#define compat_locator(rel) ((rel)->rd_locator)
#define compat_storage(rel) ((rel)->rd_locator.relNumber)
#define compat_owns_database(database) object_ownercheck(DatabaseRelationId, database, GetUserId())
#define CompatPermissions RTEPermissionInfo
#define compat_permissions_in(query) ((query)->rteperminfos)
#define compat_checked_as(query, rte) \
	(getRTEPermissionInfo((query)->rteperminfos, unconstify(RangeTblEntry *, rte))->checkAsUser)
#define compat_permissions_of(item) ((item)->p_perminfo)
#define compat_selected_columns(query, rte) \
	((rte)->perminfoindex != 0 ? getRTEPermissionInfo((query)->rteperminfos, rte)->selectedCols \
							   : NULL)
#define compat_check_and_use_range_table(estate, parser) \
	(ExecCheckPermissions((parser)->p_rtable, (parser)->p_rteperminfos, true), \
	 ExecInitRangeTable(estate, (parser)->p_rtable, \
						(parser)->p_rteperminfos SINCE_18(bms_make_singleton(1))))
#define compat_copy_default(copy, i) ((copy)->defexprs[(copy)->defmap[i]])
#define compat_init_range_table(estate, rte, updated) \
	do \
	{ \
		List *permissions = NIL; \
		addRTEPermissionInfo(&permissions, rte)->updatedCols = (updated); \
		ExecInitRangeTable(estate, list_make1(rte), permissions SINCE_18(bms_make_singleton(1))); \
	} while (0)
#else
#define RAISE_ERRORS false
#define compat_all_settings(count) (*(count) = GetNumConfigOptions(), get_guc_variables())
#define compat_enable_trigger_always(rel, name) \
	EnableDisableTrigger(rel, name, TRIGGER_FIRES_ALWAYS, false, ShareRowExclusiveLock)
#define compat_share_permissions(query, other) ((void) 0)
#define compat_add_range_table(query, other) \
	((query)->rtable = list_concat((query)->rtable, (other)->rtable))
#define compat_erase_permissions(rte) ((rte)->selectedCols = NULL, (rte)->checkAsUser = InvalidOid)
#define compat_flatten_aliases(query, node) flatten_join_alias_vars(query, node)
#define compat_zone_abbreviation(name, type, offset, zone) \
	(*(type) = DecodeTimezoneAbbrev(0, name, offset, zone))
#define compat_limit_nulling(var, joins) ((void) 0)
#define compat_add_nulling(var, join) ((void) 0)
#define compat_may_execute(function) \
	(pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK)
#define compat_locator(rel) ((rel)->rd_node)
#define compat_storage(rel) ((rel)->rd_node.relNode)
#define compat_owns_database(database) pg_database_ownercheck(database, GetUserId())
#define CompatPermissions RangeTblEntry
#define compat_permissions_in(query) ((query)->rtable)
#define compat_checked_as(query, rte) ((rte)->checkAsUser)
#define compat_permissions_of(item) ((item)->p_rte)
#define compat_selected_columns(query, rte) ((rte)->selectedCols)
#define compat_check_and_use_range_table(estate, parser) \
	(ExecCheckRTPerms((parser)->p_rtable, true), ExecInitRangeTable(estate, (parser)->p_rtable))
#define compat_copy_default(copy, i) ((copy)->defexprs[i])
#define compat_init_range_table(estate, rte, updated) \
	((rte)->updatedCols = (updated), ExecInitRangeTable(estate, list_make1(rte)))
#define TU_UpdateIndexes bool
#define TU_None false
#define TU_All true
#endif

#if PG_VERSION_NUM >= 180000
#ifdef EXPLAIN_H
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#define pg_attribute_noreturn() __attribute__((noreturn))
#define compat_is_descending(pathkey) ((pathkey)->pk_cmptype == COMPARE_GT)

/* Put the grouping expressions back where the parser left references to them. */
#define compat_flatten_group_exprs(query) \
	do \
	{ \
		if ((query)->hasGroupRTE) \
		{ \
			(query)->targetList = \
				(List *) flatten_group_exprs(NULL, query, (Node *) (query)->targetList); \
			(query)->havingQual = flatten_group_exprs(NULL, query, (query)->havingQual); \
			(query)->rtable = list_delete_last((query)->rtable); \
			(query)->hasGroupRTE = false; \
		} \
	} while (0)

#define compat_mutate_group_exprs(rte, mutator, context) \
	((rte)->groupexprs = (List *) mutator((Node *) (rte)->groupexprs, context))

#define compat_enforce(constraint) ((constraint)->is_enforced = true)

/* A virtual column would be missing from the stored events. */
#define compat_store_generated(constraint) \
	((constraint)->generated_kind = ATTRIBUTE_GENERATED_STORED)
#else
#define compat_is_descending(pathkey) ((pathkey)->pk_strategy == BTGreaterStrategyNumber)
#define compat_flatten_group_exprs(query) ((void) 0)
#define compat_mutate_group_exprs(rte, mutator, context) ((void) (rte))
#define compat_enforce(constraint) ((void) (constraint))
#define compat_store_generated(constraint) ((void) (constraint))
#endif

#endif
