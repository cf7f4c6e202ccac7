/*
 * grid.c
 *	  Rows of hashed counters, as count-min and AMS sketches both have.
 *
 * Each value adds to one cell in every row, so grids merge by addition and do
 * not depend on the order of their input.  The cells are used where they lie
 * in the packed form, so a probe costs the same whatever their number.
 */
#include "postgres.h"

#include "sketch/grid.h"

static int
cells_size(const Grid *grid)
{
	return grid->width * grid->depth * (int) sizeof(int64);
}

void
sketch_grid_match(const Grid *grid, float8 epsilon, float8 delta)
{
	sketch_match(&grid->base, &grid->rules->epsilon, grid->epsilon, epsilon);
	sketch_match(&grid->base, &grid->rules->delta, grid->delta, delta);
}

/*
 * Begin a step of (state, value [, epsilon, delta [, weight]]).  Returns the
 * grid to add to, or NULL if the row does not count.
 */
Grid *
sketch_grid_state(FunctionCallInfo fcinfo, const GridRules *rules, int64 *weight)
{
	Grid *grid = (Grid *) sketch_state(fcinfo);
	float8 epsilon = sketch_arg_float(fcinfo, 2, &rules->epsilon);
	float8 delta = sketch_arg_float(fcinfo, 3, &rules->delta);

	if (PG_ARGISNULL(1) || (PG_NARGS() > 4 && PG_ARGISNULL(4)))
		return NULL;
	if (grid == NULL)
	{
		grid = (Grid *) sketch_create(fcinfo, rules->kind);
		grid->rules = rules;
		grid->epsilon = epsilon;
		grid->delta = delta;
		rules->measure(grid);
		grid->cells = MemoryContextAllocZero(grid->base.context, cells_size(grid));
	}
	sketch_grid_match(grid, epsilon, delta);
	*weight = PG_NARGS() > 4 ? PG_GETARG_INT64(4) : 1;
	return grid;
}

void
sketch_grid_merge(Sketch *sketch, const Sketch *from)
{
	Grid *grid = (Grid *) sketch;
	const Grid *other = (const Grid *) from;

	sketch_grid_match(grid, other->epsilon, other->delta);
	grid->total = sketch_add_weight(sketch, grid->total, other->total);
	for (int row = 0; row < grid->depth; row++)
		for (int column = 0; column < grid->width; column++)
			grid_add(grid, row, column, grid_get(other, row, column));
}

void
sketch_grid_write(const Sketch *sketch, StringInfo out)
{
	const Grid *grid = (const Grid *) sketch;

	sketch_put_float(out, grid->epsilon);
	sketch_put_float(out, grid->delta);
	bytes_put_uint(out, grid->total);
	bytes_put(out, grid->cells, cells_size(grid));
}

void
sketch_grid_read(Grid *grid, SketchReader *in, const GridRules *rules)
{
	grid->rules = rules;
	grid->epsilon = sketch_get_float_parameter(in, &rules->epsilon);
	grid->delta = sketch_get_float_parameter(in, &rules->delta);
	rules->measure(grid);
	grid->total = sketch_get_count(in, PG_INT64_MAX);
	grid->cells = sketch_take(in, cells_size(grid));
}
