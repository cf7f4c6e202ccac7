/*
 * sketch.h
 *	  What every kind of sketch provides, and what it can call on.
 *
 * A sketch has an open form, which is a struct that begins with Sketch, and a
 * packed form, which is the value of its SQL type.  Packing loses nothing, not
 * even the state of a random generator, so a result never depends on how often
 * an aggregate's state was stored along the way.
 */
#ifndef STREAM_SKETCH_SKETCH_H
#define STREAM_SKETCH_SKETCH_H

#include "fmgr.h"

#include "codec/bytes.h"
#include "sketch/hash.h"
#include "sketch/item.h"

typedef struct SketchKind SketchKind;

typedef struct Sketch
{
	const SketchKind *kind;
	MemoryContext context; /* for all that it allocates */
	HashFamily family;	   /* of the values that were hashed into it */
	SketchItem question;   /* what an aggregate's final function is to ask of it */
} Sketch;

typedef struct SketchReader
{
	const SketchKind *kind;
	char *next;
	char *end;
} SketchReader;

struct SketchKind
{
	const char *name; /* of its SQL type */
	uint8 tag;		  /* names it in the packed form */
	Size size;		  /* of its struct */
	bool hashes;	  /* it has a family */

	/*
	 * "read" fills a zeroed struct, which may point into the input.  It checks
	 * what it needs to stay within bounds.  "check" verifies all the rest, and
	 * is called only for what comes from outside the server.
	 */
	void (*read)(Sketch *sketch, SketchReader *in);
	void (*check)(const Sketch *sketch);
	void (*write)(const Sketch *sketch, StringInfo out);

	/* Take in another sketch's rows, keeping no pointer into it. */
	void (*merge)(Sketch *sketch, const Sketch *other);

	/* Optional: a smaller copy, to be the result of an aggregate */
	const Sketch *(*finish)(const Sketch *sketch);
};

extern const SketchKind sketch_hll;
extern const SketchKind sketch_quantiles;
extern const SketchKind sketch_topk;
extern const SketchKind sketch_countmin;
extern const SketchKind sketch_ams;
extern const SketchKind sketch_bloom;
extern const SketchKind sketch_reservoir;
extern const SketchKind sketch_exphist;
extern const SketchKind sketch_wavelet;

/* A number that the user chooses, and that is the same throughout a sketch */
typedef struct SketchParameter
{
	const char *name;
	float8 min;
	float8 max;
	float8 fallback; /* for aggregates that lack the argument */
} SketchParameter;

/* packed.c */
extern bytea *sketch_pack(const Sketch *sketch);
extern Sketch *sketch_open(const bytea *packed);
extern Sketch *sketch_open_copy(const bytea *packed, MemoryContext context);
extern void sketch_verify(const SketchKind *kind, const bytea *packed);
extern void sketch_invalid(const SketchKind *kind, const char *detail) pg_attribute_noreturn();
extern char *sketch_take(SketchReader *in, uint64 size);
extern int64 sketch_get_count(SketchReader *in, int64 max);
extern uint64 sketch_get_word(SketchReader *in);
extern float8 sketch_get_float(SketchReader *in);
extern SketchItem sketch_get_item(SketchReader *in);
extern int64 sketch_get_int_parameter(SketchReader *in, const SketchParameter *parameter);
extern float8 sketch_get_float_parameter(SketchReader *in, const SketchParameter *parameter);

/* Resize one of a sketch's arrays, which may be NULL so far. */
static inline void *
sketch_realloc(const Sketch *sketch, void *array, Size size)
{
	return array == NULL ? MemoryContextAlloc(sketch->context, size) : repalloc(array, size);
}

static inline void
sketch_put_word(StringInfo out, uint64 word)
{
	bytes_put(out, &word, sizeof(word));
}

static inline void
sketch_put_float(StringInfo out, float8 value)
{
	bytes_put(out, &value, sizeof(value));
}

static inline void
sketch_put_item(StringInfo out, SketchItem item)
{
	bytes_put_uint(out, item.size);
	bytes_put(out, item.data, item.size);
}

/* arguments.c */
extern void sketch_require(FunctionCallInfo fcinfo, int argno, const char *name);
extern float8 sketch_check_range(const SketchParameter *parameter, float8 value);
extern int64 sketch_arg_int(FunctionCallInfo fcinfo, int argno, const SketchParameter *parameter);
extern float8 sketch_arg_float(FunctionCallInfo fcinfo, int argno,
							   const SketchParameter *parameter);
extern void sketch_match(const Sketch *sketch, const SketchParameter *parameter, float8 own,
						 float8 other);
extern void sketch_match_family(const Sketch *sketch, HashFamily family);
extern Sketch *sketch_arg(FunctionCallInfo fcinfo, int argno);
extern uint64 sketch_arg_hash(FunctionCallInfo fcinfo, int argno, Sketch *sketch);
extern ItemType *sketch_arg_type(FunctionCallInfo fcinfo, int argno);

/* aggregate.c */
extern MemoryContext sketch_aggregate_context(FunctionCallInfo fcinfo);
extern Sketch *sketch_state(FunctionCallInfo fcinfo);
extern Sketch *sketch_create(FunctionCallInfo fcinfo, const SketchKind *kind);
extern Datum sketch_return(FunctionCallInfo fcinfo, void *state);
extern void sketch_ask(Sketch *sketch, SketchItem question);
extern int64 sketch_add_weight(const Sketch *sketch, int64 total, int64 weight);

#endif
