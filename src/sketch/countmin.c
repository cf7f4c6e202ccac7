/*
 * countmin.c
 *	  How often any value occurred: the count-min sketch.
 *
 * A value's cell in a row holds its weight and that of the values it collides
 * with, which averages total / width.  With a width of e / epsilon, the excess
 * is over epsilon * total with probability at most 1 / e.  The estimate is the
 * least cell of ln(1 / delta) rows.
 */
#include "postgres.h"

#include <math.h>

#include "sketch/grid.h"

/* The size must be the same on every machine, which log() does not promise. */
static void
measure(Grid *grid)
{
	grid->width = (int) ceil(M_E / grid->epsilon);
	for (float8 failure = 1; failure > grid->delta; failure /= M_E)
		grid->depth++;
}

static const GridRules rules = {.kind = &sketch_countmin,
								.epsilon = {"epsilon", 0.00001, 0.5, 0.001},
								.delta = {"delta", 0.000001, 0.5, 0.01},
								.measure = measure};

static void
countmin_read(Sketch *sketch, SketchReader *in)
{
	sketch_grid_read((Grid *) sketch, in, &rules);
}

static bool
row_adds_up(const Grid *grid, int row)
{
	int64 left = grid->total;

	for (int column = 0; column < grid->width; column++)
	{
		int64 cell = grid_get(grid, row, column);

		if (cell < 0 || cell > left)
			return false;
		left -= cell;
	}
	return left == 0;
}

static void
countmin_check(const Sketch *sketch)
{
	const Grid *grid = (const Grid *) sketch;

	for (int row = 0; row < grid->depth; row++)
		if (!row_adds_up(grid, row))
			sketch_invalid(sketch->kind, "Its counts do not add up.");
}

const SketchKind sketch_countmin = {.name = "countmin",
									.tag = 4,
									.size = sizeof(Grid),
									.hashes = true,
									.read = countmin_read,
									.check = countmin_check,
									.write = sketch_grid_write,
									.merge = sketch_grid_merge};

/* (state, value [, epsilon, delta [, weight]]) */
PG_FUNCTION_INFO_V1(sketch_countmin_step);
Datum
sketch_countmin_step(PG_FUNCTION_ARGS)
{
	int64 weight;
	Grid *grid = sketch_grid_state(fcinfo, &rules, &weight);
	uint64 hash;

	if (grid == NULL)
		return sketch_return(fcinfo, sketch_state(fcinfo));
	if (weight < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weight in countmin sketch must not be negative"));
	hash = sketch_arg_hash(fcinfo, 1, &grid->base);
	grid->total = sketch_add_weight(&grid->base, grid->total, weight);
	for (int row = 0; row < grid->depth; row++)
		grid_add(grid, row, grid_column(grid, hash_mix(hash, row)), weight);
	PG_RETURN_POINTER(grid);
}

PG_FUNCTION_INFO_V1(sketch_countmin_count);
Datum
sketch_countmin_count(PG_FUNCTION_ARGS)
{
	Grid *grid = (Grid *) sketch_arg(fcinfo, 0);
	uint64 hash = sketch_arg_hash(fcinfo, 1, &grid->base);
	int64 least = grid->total;

	for (int row = 0; row < grid->depth; row++)
	{
		int64 cell = grid_get(grid, row, grid_column(grid, hash_mix(hash, row)));

		least = Min(least, cell);
	}
	PG_RETURN_INT64(least);
}

PG_FUNCTION_INFO_V1(sketch_countmin_total);
Datum
sketch_countmin_total(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(((Grid *) sketch_arg(fcinfo, 0))->total);
}
