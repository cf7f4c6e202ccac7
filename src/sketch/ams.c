/*
 * ams.c
 *	  Second moments and join sizes: the sketch of Alon, Matias and Szegedy.
 *
 * A value adds its weight to one cell of a row, with a sign that its hash
 * decides.  In the row's sum of squares the products of different values then
 * cancel on average, which leaves the second moment F, with a variance of at
 * most 2 F^2 / width.  With a width of 16 / epsilon^2, a row is off by more
 * than epsilon * F with probability at most 1/8.  The estimate is the median of
 * enough rows to bring that down to delta.
 */
#include "postgres.h"

#include <math.h>

#include "utils/float.h"

#include "sketch/grid.h"

#define ROW_FAILURE 0.125

/* The probability that most of an odd number of rows fail */
static float8
median_failure(int depth)
{
	float8 term = 1;
	float8 sum = 0;

	for (int i = 0; i < depth; i++)
		term *= ROW_FAILURE;
	for (int failed = depth; failed > depth / 2; failed--)
	{
		sum += term;
		term *= (1 - ROW_FAILURE) / ROW_FAILURE * failed / (depth - failed + 1);
	}
	return sum;
}

static void
measure(Grid *grid)
{
	grid->width = (int) ceil(2 / ROW_FAILURE / grid->epsilon / grid->epsilon);
	grid->depth = 1;
	while (median_failure(grid->depth) > grid->delta)
		grid->depth += 2;
}

static const GridRules rules = {.kind = &sketch_ams,
								.epsilon = {"epsilon", 0.01, 0.5, 0.1},
								.delta = {"delta", 0.000001, 0.5, 0.01},
								.measure = measure};

static int
compare_floats(const void *a, const void *b)
{
	return float8_cmp_internal(*(const float8 *) a, *(const float8 *) b);
}

static float8
inner_product(const Grid *a, const Grid *b)
{
	float8 *sums = palloc0(a->depth * sizeof(float8));

	for (int row = 0; row < a->depth; row++)
		for (int column = 0; column < a->width; column++)
			sums[row] += (float8) grid_get(a, row, column) * (float8) grid_get(b, row, column);
	qsort(sums, a->depth, sizeof(float8), compare_floats);
	return sums[a->depth / 2];
}

static void
ams_read(Sketch *sketch, SketchReader *in)
{
	sketch_grid_read((Grid *) sketch, in, &rules);
}

static void
ams_check(const Sketch *sketch)
{
	const Grid *grid = (const Grid *) sketch;

	for (int row = 0; row < grid->depth; row++)
	{
		int64 left = grid->total;

		for (int column = 0; column < grid->width; column++)
		{
			int64 cell = grid_get(grid, row, column);

			if (cell < -left || cell > left)
				sketch_invalid(sketch->kind, "Its counts do not add up.");
			left -= cell < 0 ? -cell : cell;
		}
	}
}

const SketchKind sketch_ams = {.name = "ams",
							   .tag = 5,
							   .size = sizeof(Grid),
							   .hashes = true,
							   .read = ams_read,
							   .check = ams_check,
							   .write = sketch_grid_write,
							   .merge = sketch_grid_merge};

/* (state, value [, epsilon, delta [, weight]]) */
PG_FUNCTION_INFO_V1(sketch_ams_step);
Datum
sketch_ams_step(PG_FUNCTION_ARGS)
{
	int64 weight;
	Grid *grid = sketch_grid_state(fcinfo, &rules, &weight);
	uint64 hash;

	if (grid == NULL)
		return sketch_return(fcinfo, sketch_state(fcinfo));
	hash = sketch_arg_hash(fcinfo, 1, &grid->base);

	/* The least bigint cannot be negated, so a magnitude is added in two parts. */
	grid->total = sketch_add_weight(&grid->base, grid->total, weight < 0 ? -(weight + 1) : weight);
	grid->total = sketch_add_weight(&grid->base, grid->total, weight < 0);
	for (int row = 0; row < grid->depth; row++)
	{
		uint64 bits = hash_mix(hash, row);

		grid_add(grid, row, grid_column(grid, bits), bits & 1 ? weight : -weight);
	}
	PG_RETURN_POINTER(grid);
}

PG_FUNCTION_INFO_V1(sketch_ams_second_moment);
Datum
sketch_ams_second_moment(PG_FUNCTION_ARGS)
{
	const Grid *grid = (Grid *) sketch_arg(fcinfo, 0);

	PG_RETURN_FLOAT8(inner_product(grid, grid));
}

PG_FUNCTION_INFO_V1(sketch_ams_join_size);
Datum
sketch_ams_join_size(PG_FUNCTION_ARGS)
{
	const Grid *a = (Grid *) sketch_arg(fcinfo, 0);
	const Grid *b = (Grid *) sketch_arg(fcinfo, 1);

	sketch_match_family(&a->base, b->base.family);
	sketch_grid_match(a, b->epsilon, b->delta);
	PG_RETURN_FLOAT8(inner_product(a, b));
}
