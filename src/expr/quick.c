/*
 * quick.c
 *	  Shortcuts through some of PostgreSQL's functions.
 *
 * Each function here gives the same bytes as the built-in one that it stands for, if its arguments
 * are of the everyday kind: a numeric that fits in a Decimal, or text in ASCII.  It passes all
 * others to the built-in one, which therefore raises every error.  All of them are strict.
 */
#include "postgres.h"

#include "executor/execExpr.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"

#include "codec/decimal.h"
#include "expr/quick.h"
#include "state/key.h"

static inline bool
get_decimals(FunctionCallInfo fcinfo, Decimal *a, Decimal *b)
{
	return decimal_from_numeric(PG_GETARG_DATUM(0), a) &&
		   decimal_from_numeric(PG_GETARG_DATUM(1), b);
}

static Datum
quick_add(PG_FUNCTION_ARGS)
{
	Decimal a;
	Decimal b;

	if (get_decimals(fcinfo, &a, &b) && decimal_align(&a, &b) &&
		!__builtin_add_overflow(a.units, b.units, &a.units))
		return decimal_to_numeric(a);
	return numeric_add(fcinfo);
}

static Datum
quick_subtract(PG_FUNCTION_ARGS)
{
	Decimal a;
	Decimal b;

	if (get_decimals(fcinfo, &a, &b) && decimal_align(&a, &b) &&
		!__builtin_sub_overflow(a.units, b.units, &a.units))
		return decimal_to_numeric(a);
	return numeric_sub(fcinfo);
}

static Datum
quick_multiply(PG_FUNCTION_ARGS)
{
	Decimal a;
	Decimal b;

	if (get_decimals(fcinfo, &a, &b) && (a.scale += b.scale) <= DECIMAL_DIGITS &&
		!__builtin_mul_overflow(a.units, b.units, &a.units))
		return decimal_to_numeric(a);
	return numeric_mul(fcinfo);
}

#define COMPARISON(name, operator) \
	static Datum quick_##name(PG_FUNCTION_ARGS) \
	{ \
		Decimal a; \
		Decimal b; \
\
		if (get_decimals(fcinfo, &a, &b) && decimal_align(&a, &b)) \
			PG_RETURN_BOOL(a.units operator b.units); \
		return numeric_##name(fcinfo); \
	}

COMPARISON(eq, ==)
COMPARISON(ne, !=)
COMPARISON(lt, <)
COMPARISON(le, <=)
COMPARISON(gt, >)
COMPARISON(ge, >=)

static Datum
quick_from_int4(PG_FUNCTION_ARGS)
{
	return decimal_to_numeric((Decimal){PG_GETARG_INT32(0)});
}

static Datum
quick_from_int8(PG_FUNCTION_ARGS)
{
	return decimal_to_numeric((Decimal){PG_GETARG_INT64(0)});
}

/* In every encoding of a database, a byte without its high bit is a whole character. */
static Datum
quick_length(PG_FUNCTION_ARGS)
{
	const char *string = PG_GETARG_POINTER(0);
	const char *next;
	uint64 bits = 0;
	Size left;

	if (key_is_toasted(PointerGetDatum(string)))
		return textlen(fcinfo);
	next = VARDATA_ANY(string);
	for (left = VARSIZE_ANY_EXHDR(string); left >= sizeof(bits); left -= sizeof(bits))
	{
		uint64 word;

		memcpy(&word, next + left - sizeof(word), sizeof(word));
		bits |= word;
	}
	while (left > 0)
		bits |= (uint8) next[--left];
	if (bits & UINT64CONST(0x8080808080808080))
		return textlen(fcinfo);
	PG_RETURN_INT32((int32) VARSIZE_ANY_EXHDR(string));
}

static const struct
{
	Oid builtin;
	PGFunction quick;
} shortcuts[] = {{F_NUMERIC_ADD, quick_add},		{F_NUMERIC_SUB, quick_subtract},
				 {F_NUMERIC_MUL, quick_multiply},	{F_NUMERIC_EQ, quick_eq},
				 {F_NUMERIC_NE, quick_ne},			{F_NUMERIC_LT, quick_lt},
				 {F_NUMERIC_LE, quick_le},			{F_NUMERIC_GT, quick_gt},
				 {F_NUMERIC_GE, quick_ge},			{F_NUMERIC_INT4, quick_from_int4},
				 {F_NUMERIC_INT8, quick_from_int8}, {F_LENGTH_TEXT, quick_length},
				 {F_CHAR_LENGTH_TEXT, quick_length}};

/*
 * Have a prepared expression call the shortcuts.  ExecInitExpr() has checked the privilege to run
 * the built-in functions.  The expression has no parent plan, so it is interpreted and not
 * compiled.
 */
void
quick_substitute(ExprState *state)
{
	Assert(state->parent == NULL);
	for (ExprEvalStep *step = state->steps; step < state->steps + state->steps_len; step++)
	{
		ExprEvalOp kind = ExecEvalStepOp(state, step);

		if (kind < EEOP_FUNCEXPR_STRICT || kind >= EEOP_FUNCEXPR_FUSAGE)
			continue;
		for (size_t i = 0; i < lengthof(shortcuts); i++)
			if (shortcuts[i].builtin == step->d.func.finfo->fn_oid)
				step->d.func.fn_addr = shortcuts[i].quick;
	}
}
