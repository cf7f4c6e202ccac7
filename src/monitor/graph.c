/*
 * graph.c
 *	  stream.graph: a database's pipelines in Graphviz's DOT language.
 *
 * The nodes come from the status views, so a user sees what those show.  A node's id is made of
 * numbers, and a user's text occurs only in labels, through append_label().
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "consumer/consumer.h"
#include "monitor/select.h"
#include "monitor/status.h"
#include "plan/describe.h"
#include "plan/looked_up.h"
#include "storage/usage.h"
#include "support/error.h"
#include "support/role.h"

PG_FUNCTION_INFO_V1(graph_draw);

/* clang-format off */
enum { COLUMN_RELATION, COLUMN_KIND, COLUMN_NAME, COLUMN_STATUS, COLUMN_LAG, COLUMN_FROM,
	   COLUMN_TO };
/* clang-format on */

#define SELECT_VIEWS \
	"SELECT name::oid, CASE WHEN relkind = 'f' THEN 'derived stream' ELSE 'view' END, NULL, " \
	"status, extract(epoch FROM lag)::float8, 0::oid, 0::oid " \
	"FROM stream.views JOIN pg_class ON oid = name ORDER BY 1"
#define SELECT_TRIGGERS \
	"SELECT relation::oid, 'trigger', quote_ident(name), status, " \
	"extract(epoch FROM lag)::float8, stream::oid, 0::oid FROM stream.triggers ORDER BY 1"
#define SELECT_CONNECTORS \
	"SELECT relation::oid, kind, quote_ident(name), status, extract(epoch FROM lag)::float8, " \
	"CASE kind WHEN 'sink' THEN target::oid END, CASE kind WHEN 'source' THEN target::oid END " \
	"FROM stream.connectors ORDER BY 1"

/* A sink keeps its place as a consumer, and is not to be drawn twice. */
#define SELECT_CONSUMERS \
	"SELECT 0::oid, 'consumer', consumer, NULL, extract(epoch FROM lag)::float8, stream::oid, " \
	"0::oid FROM stream.consumers WHERE NOT starts_with(consumer, '" CONSUMER_SINK_PREFIX "') " \
	"ORDER BY stream, consumer"

typedef struct Picture
{
	StringInfoData out;
	List *relations; /* OIDs: the streams, and all that an edge begins or ends at */
	List *views;	 /* OIDs, in order: those that have been drawn with their status */
	int consumers;
} Picture;

/* Graphviz gives a meaning to backslashes, and to HTML's entities, even within quotes. */
static void
append_label(StringInfo out, const char *text)
{
	for (; *text != '\0'; text++)
		if (*text == '"' || *text == '\\')
			appendStringInfo(out, "\\%c", *text);
		else if (*text == '&')
			appendStringInfoString(out, "&amp;");
		else if ((unsigned char) *text < ' ' || *text == 0x7F)
			appendStringInfo(out, "\\\\x%02X", (unsigned int) *text);
		else
			appendStringInfoChar(out, *text);
}

static const char *
shape_of(const char *kind)
{
	static const char *const shapes[][2] = {{"stream", "ellipse"},	{"derived stream", "ellipse"},
											{"table", "cylinder"},	{"view", "box"},
											{"trigger", "octagon"}, {"consumer", "note"}};

	for (size_t i = 0; i < lengthof(shapes); i++)
		if (strcmp(kind, shapes[i][0]) == 0)
			return shapes[i][1];
	return "component";
}

/* "status" may be NULL, and "lag", in seconds, is negative if there is none to show. */
static void
draw_node(Picture *self, const char *id, const char *name, const char *kind, const char *status,
		  double lag)
{
	bool runs = status == NULL || strcmp(status, "running") == 0;

	appendStringInfo(&self->out, "  %s [shape=%s, label=\"", id, shape_of(kind));
	append_label(&self->out, name);
	appendStringInfo(&self->out, "\\n%s", kind);
	if (!runs)
		appendStringInfo(&self->out, ", %s", status);
	if (lag >= 0)
		appendStringInfo(&self->out, "\\nlag %.1f s", lag);
	appendStringInfoChar(&self->out, '"');
	if (!runs)
		appendStringInfo(&self->out, ", style=filled, fillcolor=%s",
						 strcmp(status, "failed") == 0 ? "salmon" : "khaki");
	appendStringInfoString(&self->out, "];\n");
}

static char *
id_of(Oid relid)
{
	return psprintf("r%u", relid);
}

/* "rated" is the relation whose events the edge carries, or InvalidOid for a lookup. */
static void
draw_edge(Picture *self, const char *from, const char *to, Oid rated)
{
	Registration entry;
	double rate;

	appendStringInfo(&self->out, "  %s -> %s", from, to);
	if (!OidIsValid(rated))
		appendStringInfoString(&self->out, " [style=dashed, label=\"lookup\"]");
	else if (role_may_watch(rated) && registry_find(rated, &entry))
	{
		rate = usage_event_rate(entry.id);
		appendStringInfo(&self->out, " [label=\"%.*f/s\"]", rate > 0 && rate < 10 ? 2 : 0, rate);
	}
	appendStringInfoString(&self->out, ";\n");
}

static void
draw_inputs(Picture *self, const List *relations, Oid view, bool looked_up)
{
	ListCell *cell;

	foreach(cell, relations)
		draw_edge(self, id_of(lfirst_oid(cell)), id_of(view),
				  looked_up ? InvalidOid : lfirst_oid(cell));
	self->relations = list_concat(self->relations, relations);
}

/* Of the view that was drawn last.  Without a plan, all that its query names counts as followed. */
static void
draw_inputs_of_view(void *arg)
{
	Picture *self = arg;
	Oid view = llast_oid(self->views);
	List *followed = NIL;
	List *looked_up = NIL;
	const ViewPlan *plan;
	Registration entry;
	ListCell *cell;

	if (!registry_find(view, &entry))
		return;
	if ((plan = status_try_plan(&entry)) == NULL)
	{
		foreach(cell, viewdef_relations(entry.definition, true))
			if (lfirst_oid(cell) != view && get_rel_relkind(lfirst_oid(cell)) != RELKIND_VIEW)
				followed = lappend_oid(followed, lfirst_oid(cell));
		draw_inputs(self, followed, view, false);
		return;
	}
	foreach(cell, plan->windows)
		followed =
			list_append_unique_oid(followed, ((const WindowNode *) lfirst(cell))->stream->relid);
	foreach(cell, plan->tables)
		followed = list_append_unique_oid(followed, ((const TableNode *) lfirst(cell))->relid);
	foreach(cell, looked_up_relations(plan))
		looked_up = list_append_unique_oid(looked_up, ((const LookedUp *) lfirst(cell))->relid);
	draw_inputs(self, followed, view, false);
	draw_inputs(self, looked_up, view, true);
}

static const char *
text_of(const SelectedRow *row, int column)
{
	return row->nulls[column] ? NULL : TextDatumGetCString(row->values[column]);
}

static Oid
oid_of(const SelectedRow *row, int column)
{
	return row->nulls[column] ? InvalidOid : DatumGetObjectId(row->values[column]);
}

/* Draw the rows of one of the SELECTs above.  Only a view has no name in its row. */
static void
draw_readers(Picture *self, const char *query)
{
	ListCell *cell;

	foreach(cell, select_rows(query))
	{
		const SelectedRow *row = lfirst(cell);
		Oid relid = oid_of(row, COLUMN_RELATION);
		Oid from = oid_of(row, COLUMN_FROM);
		Oid to = oid_of(row, COLUMN_TO);
		const char *name = text_of(row, COLUMN_NAME);
		const char *id = OidIsValid(relid) ? id_of(relid) : psprintf("c%d", ++self->consumers);

		draw_node(self, id, name != NULL ? name : describe_relation(relid),
				  text_of(row, COLUMN_KIND), text_of(row, COLUMN_STATUS),
				  row->nulls[COLUMN_LAG] ? -1 : DatumGetFloat8(row->values[COLUMN_LAG]));
		if (OidIsValid(from))
			draw_edge(self, id_of(from), id, from);
		if (OidIsValid(to))
			draw_edge(self, id, id_of(to), to);
		self->relations = lappend_oid(lappend_oid(self->relations, from), to);
		if (name == NULL)
		{
			self->views = lappend_oid(self->views, relid);
			error_run_unlocking(draw_inputs_of_view, self);
		}
	}
}

/* The catalogs tell anyone what a view reads, so it is named even if its status is not shown. */
static void
draw_sources(Picture *self)
{
	const ListCell *view = list_head(self->views);
	ListCell *cell;

	foreach(cell, select_rows("SELECT name::oid FROM stream.streams"))
		self->relations = lappend_oid(self->relations, oid_of(lfirst(cell), 0));
	list_sort(self->relations, list_oid_cmp);
	list_deduplicate_oid(self->relations);
	foreach(cell, self->relations)
	{
		Oid relid = lfirst_oid(cell);
		Registration entry;

		while (view != NULL && lfirst_oid(view) < relid)
			view = lnext(self->views, view);
		if (!OidIsValid(relid) || (view != NULL && lfirst_oid(view) == relid))
			continue;
		if (!registry_find(relid, &entry))
			entry.kind = KIND_TABLE;
		draw_node(self, id_of(relid), describe_relation(relid),
				  entry.kind == KIND_STREAM ? "stream"
				  : entry.kind == KIND_VIEW ? "view"
											: "table",
				  NULL, -1);
	}
}

/* stream.graph() */
Datum
graph_draw(PG_FUNCTION_ARGS)
{
	Picture self = {0};

	initStringInfo(&self.out);
	appendStringInfoString(&self.out, "digraph stream {\n"
									  "  rankdir=LR;\n"
									  "  node [fontname=Helvetica, fontsize=11];\n"
									  "  edge [fontname=Helvetica, fontsize=10];\n");
	draw_readers(&self, SELECT_VIEWS);
	draw_readers(&self, SELECT_TRIGGERS);
	draw_readers(&self, SELECT_CONSUMERS);
	if (select_has_connectors())
		draw_readers(&self, SELECT_CONNECTORS);
	draw_sources(&self);
	appendStringInfoString(&self.out, "}");
	PG_RETURN_TEXT_P(cstring_to_text_with_len(self.out.data, self.out.len));
}
