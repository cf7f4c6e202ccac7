/*
 * looked_up.c
 *	  The relations that a plan looks up, and which of their columns.
 *
 * This looks inside plain views.  It looks inside every policy as well, whether or not that applies
 * to the view's owner, since a GRANT can change that unseen.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rowsecurity.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "compat.h"
#include "plan/level.h"
#include "plan/looked_up.h"

typedef struct Search
{
	List *found;
	List *within; /* the plain views, and the tables whose policies, that we are inside */
	bool in_policy;
} Search;

static void
add_column(LookedUp *table, TupleDesc columns, int attnum)
{
	Form_pg_attribute column = attnum > 0 ? TupleDescAttr(columns, attnum - 1) : NULL;

	if (attnum < 0)
		table->obstacle = "is read with a system column";
	for (int i = 1; attnum == 0 && i <= columns->natts; i++)
		add_column(table, columns, i);
	if (column == NULL || column->attisdropped)
		return;
	if (column->attgenerated == 'v')
		table->obstacle = "is read with a virtual generated column";
	table->columns =
		list_append_unique(table->columns, makeString(pstrdup(NameStr(column->attname))));
}

/* Add the columns that a policy's condition reads.  It has no other relation at its own level. */
static void
add_columns_in(LookedUp *table, TupleDesc columns, Node *condition)
{
	ListCell *cell;

	foreach(cell, pull_vars_of_level(condition, 0))
		add_column(table, columns, lfirst_node(Var, cell)->varattno);
}

/* What a query reads at one entry of its range table, or NULL if that is no relation with rows */
LookedUp *
looked_up_entry(const Query *query, int index)
{
	RangeTblEntry *rte = rt_fetch(index, query->rtable);
	const Bitmapset *selected;
	LookedUp *table;
	Relation rel;

	if (rte->rtekind != RTE_RELATION || rte->relkind == RELKIND_VIEW)
		return NULL;
	table = palloc0(sizeof(LookedUp));
	table->relid = rte->relid;
	table->obstacle = rte->tablesample != NULL ? "is read with TABLESAMPLE" : NULL;
	rel = relation_open(rte->relid, AccessShareLock);
	selected = compat_selected_columns(query, rte);
	for (int i = -1; (i = bms_next_member(selected, i)) >= 0;)
		add_column(table, RelationGetDescr(rel), i + FirstLowInvalidHeapAttributeNumber);
	add_columns_in(table, RelationGetDescr(rel), (Node *) rte->securityQuals);
	relation_close(rel, NoLock);
	return table;
}

static void
note_table(Search *search, LookedUp *table)
{
	ListCell *cell;

	table->for_policy = search->in_policy;
	foreach(cell, search->found)
	{
		LookedUp *known = lfirst(cell);

		if (known->relid != table->relid)
			continue;
		known->columns = list_concat_unique(known->columns, table->columns);
		known->obstacle = known->obstacle != NULL ? known->obstacle : table->obstacle;
		known->for_policy &= table->for_policy;
		return;
	}
	search->found = lappend(search->found, table);
}

/* Add the columns that a table's policies for reading use, and return their conditions. */
static List *
read_policies(LookedUp *table)
{
	Relation rel = relation_open(table->relid, NoLock);
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, rel->rd_rsdesc != NULL ? rel->rd_rsdesc->policies : NIL)
	{
		const RowSecurityPolicy *policy = lfirst(cell);

		if (policy->polcmd == '*' || policy->polcmd == ACL_SELECT_CHR)
			conditions = lappend(conditions, copyObject(policy->qual));
	}
	add_columns_in(table, RelationGetDescr(rel), (Node *) conditions);
	relation_close(rel, NoLock);
	return conditions;
}

static bool search_node(Node *node, Search *search);

static void
search_inside(Search *search, Oid relid, Node *node, bool is_policy)
{
	bool in_policy = search->in_policy;

	if (list_member_oid(search->within, relid))
		return;
	search->within = lappend_oid(search->within, relid);
	search->in_policy |= is_policy;
	search_node(node, search);
	search->in_policy = in_policy;
	search->within = list_delete_last(search->within);
}

static bool
search_node(Node *node, Search *search)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, search_node, search);
	foreach(cell, query->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);
		LookedUp *table = looked_up_entry(query, foreach_current_index(cell) + 1);

		if (table != NULL)
		{
			List *policies = read_policies(table);

			note_table(search, table);
			search_inside(search, rte->relid, (Node *) policies, true);
		}
		else if (rte->rtekind == RTE_RELATION && rte->inFromCl)
			search_inside(search, rte->relid, (Node *) sources_view_query(rte->relid, NIL), false);
	}
	return query_tree_walker(query, search_node, search, 0);
}

/* The LookedUps of a plan, one for each relation */
List *
looked_up_relations(const ViewPlan *plan)
{
	Search search = {0};
	ListCell *cell;

	foreach(cell, plan->nodes)
		if (((const PlanNode *) lfirst(cell))->kind == NODE_LOOKUP)
			search_node((Node *) ((const SubqueryNode *) lfirst(cell))->query, &search);
	return search.found;
}

/* Does a node look any relation up? */
bool
looked_up_by(const PlanNode *node)
{
	return node->kind == NODE_LOOKUP &&
		   (sources_read_by((Node *) ((const SubqueryNode *) node)->query) & READS_TABLE);
}
