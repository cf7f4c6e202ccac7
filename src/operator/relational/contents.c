/*
 * contents.c
 *	  RSTREAM: the whole result, at each instant in which a source changed.
 */
#include "postgres.h"

#include "dataflow/bag.h"

typedef struct Contents
{
	Operator base;
	Bag *rows;
	Batch *output;
} Contents;

static void
contents_push(Operator *base, const Batch *batch)
{
	bag_apply(((Contents *) base)->rows, batch);
	base->dataflow->changed = true;
}

static void
contents_flush(Operator *base)
{
	if (base->dataflow->changed && !base->dataflow->replaying)
		bag_emit(((Contents *) base)->rows, ((Contents *) base)->output);
}

static bool
contents_repeats_rows(const Operator *base)
{
	return bag_may_have_rows(((const Contents *) base)->rows);
}

static const OperatorMethods contents_methods = {
	.push = contents_push, .flush = contents_flush, .repeats_rows = contents_repeats_rows};

Operator *
contents_create(Dataflow *dataflow, const PlanNode *node)
{
	Contents *self =
		(Contents *) operator_create(dataflow, node, &contents_methods, sizeof(Contents));

	self->rows = bag_create(&self->base, 0);
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}
