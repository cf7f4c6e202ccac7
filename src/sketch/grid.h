/*
 * grid.h
 *	  Rows of hashed counters, as count-min and AMS sketches both have.
 */
#ifndef STREAM_SKETCH_GRID_H
#define STREAM_SKETCH_GRID_H

#include "sketch/sketch.h"

typedef struct Grid Grid;

typedef struct GridRules
{
	const SketchKind *kind;
	SketchParameter epsilon;
	SketchParameter delta;
	void (*measure)(Grid *grid); /* set the width and depth */
} GridRules;

struct Grid
{
	Sketch base;
	const GridRules *rules;
	float8 epsilon;
	float8 delta;
	int width;
	int depth;
	int64 total; /* of the weights' magnitudes */
	char *cells; /* int64s, row by row, not aligned */
};

extern Grid *sketch_grid_state(FunctionCallInfo fcinfo, const GridRules *rules, int64 *weight);
extern void sketch_grid_match(const Grid *grid, float8 epsilon, float8 delta);
extern void sketch_grid_read(Grid *grid, SketchReader *in, const GridRules *rules);
extern void sketch_grid_write(const Sketch *sketch, StringInfo out);
extern void sketch_grid_merge(Sketch *sketch, const Sketch *from);

/* The column that the top half of a hash chooses */
static inline int
grid_column(const Grid *grid, uint64 hash)
{
	return (int) ((hash >> 32) * grid->width >> 32);
}

static inline int64
grid_get(const Grid *grid, int row, int column)
{
	int64 cell;

	memcpy(&cell, grid->cells + (row * grid->width + column) * sizeof(cell), sizeof(cell));
	return cell;
}

static inline void
grid_add(Grid *grid, int row, int column, int64 weight)
{
	int64 cell = grid_get(grid, row, column) + weight;

	memcpy(grid->cells + (row * grid->width + column) * sizeof(cell), &cell, sizeof(cell));
}

#endif
