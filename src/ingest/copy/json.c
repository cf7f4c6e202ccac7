/*
 * json.c
 *	  Quick input of jsonb.
 *
 * jsonb_in() allocates each token, and builds a tree of them.  We note the tokens in an array, and
 * then write the bytes that utils/jsonb.h describes, exactly as jsonb_in() would.  It is left with
 * all that is wrong, and with what is rare: very deep or large documents, a key that is repeated,
 * and numbers that have an exponent or do not fit in a Decimal.
 */
#include "postgres.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "mb/pg_wchar.h"
#include "port/pg_bitutils.h"
#include "utils/jsonb.h"

#include "codec/decimal.h"
#include "compat.h"
#include "ingest/copy/json.h"
#include "ingest/copy/literal.h"

#define MAX_DEPTH 32
#define MAX_TOKENS 2048

/* The keys of an object are sorted by insertion, which would be slow for more. */
#define MAX_KEYS 128

/* Apart from the text of a string, a token takes no more: its JEntry, padding, and a number. */
#define MAX_TOKEN_BYTES (sizeof(JEntry) + sizeof(int32) + DECIMAL_MAX_SIZE)

/* A value or a key.  A container's children follow it, and a key's value follows the key. */
typedef struct Token
{
	JEntry type;
	union
	{
		struct
		{
			const char *text;
			int length;
		} string;
		Decimal number;
		struct
		{
			uint32 header;			   /* as in JsonbContainer */
			const struct Token *after; /* its last descendant */
		} container;
	};
} Token;

typedef struct Parser
{
	const char *next;
	const char *end;
	Token *token; /* the next to be filled */
	const Token *limit;
	char *unescaped; /* room for the strings that have escapes; NULL until there is one */
} Parser;

static bool parse_container(Parser *parser, Token *token, int depth);

/* Skip white space, and return the character after it, or a zero at the end. */
static inline char
peek(Parser *parser)
{
	for (; parser->next < parser->end; parser->next++)
	{
		char c = *parser->next;

		if (likely((uint8) c > ' ') || (c != ' ' && c != '\t' && c != '\n' && c != '\r'))
			return c;
	}
	return '\0';
}

static inline bool
take(Parser *parser, char wanted)
{
	if (peek(parser) != wanted)
		return false;
	parser->next++;
	return true;
}

/* The next quote, backslash or control character.  If there is none, the result is >= end. */
static inline const char *
find_special(const char *next, const char *end)
{
#ifdef __SSE2__
	StaticAssertStmt(LITERAL_PADDING >= sizeof(__m128i), "the last load goes beyond the literal");
	for (; next < end; next += sizeof(__m128i))
	{
		__m128i bytes = _mm_loadu_si128((const __m128i *) next);
		int found = _mm_movemask_epi8(
			_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) | _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')) |
			_mm_cmpeq_epi8(bytes, _mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1))));

		if (found != 0)
			return next + pg_rightmost_one_pos32(found);
	}
#else
	while (next < end && *next != '"' && *next != '\\' && (uint8) *next >= ' ')
		next++;
#endif
	return next;
}

/* The value of the \uXXXX at parser->next, or 0 if there is none.  jsonb refuses \u0000 too. */
static pg_wchar
take_code_unit(Parser *parser)
{
	const char *escape = parser->next;
	pg_wchar unit = 0;

	if (parser->end - escape < 6 || escape[0] != '\\' || escape[1] != 'u')
		return 0;
	for (int i = 2; i < 6; i++)
	{
		int digit = literal_hex_digit(escape[i]);

		if (digit < 0)
			return 0;
		unit = unit << 4 | digit;
	}
	parser->next += 6;
	return unit;
}

/* Append what the escape at parser->next stands for to parser->unescaped. */
static bool
take_escape(Parser *parser)
{
	static const char letters[] = "\"\\/bfnrt";
	static const char meanings[] = "\"\\/\b\f\n\r\t";
	const char *letter;
	pg_wchar code;

	if (parser->end - parser->next < 2)
		return false;
	if ((letter = memchr(letters, parser->next[1], sizeof(letters) - 1)) != NULL)
	{
		*parser->unescaped++ = meanings[letter - letters];
		parser->next += 2;
		return true;
	}

	code = take_code_unit(parser);
	if (code == 0 || is_utf16_surrogate_second(code) || GetDatabaseEncoding() != PG_UTF8)
		return false;
	if (is_utf16_surrogate_first(code))
	{
		pg_wchar second = take_code_unit(parser);

		if (!is_utf16_surrogate_second(second))
			return false;
		code = surrogate_pair_to_codepoint(code, second);
	}
	unicode_to_utf8(code, (unsigned char *) parser->unescaped);
	parser->unescaped += pg_utf_mblen((unsigned char *) parser->unescaped);
	return true;
}

/* No escape is shorter than what it stands for, so the rest of the literal is room enough. */
static pg_noinline bool
parse_escaped_string(Parser *parser, Token *token)
{
	if (parser->unescaped == NULL)
		parser->unescaped = palloc(parser->end - parser->next + LITERAL_PADDING);
	token->string.text = parser->unescaped;
	for (;;)
	{
		const char *special = find_special(parser->next, parser->end);

		if (special >= parser->end)
			return false;
		parser->unescaped = literal_copy(parser->unescaped, parser->next, special);
		parser->next = special;
		if (*special == '"')
			break;
		if (*special != '\\' || !take_escape(parser))
			return false;
	}
	parser->next++;
	token->string.length = (int) (parser->unescaped - token->string.text);
	return true;
}

/* parser->next is after the opening quote. */
static inline bool
parse_string(Parser *parser, Token *token)
{
	const char *special = find_special(parser->next, parser->end);

	token->type = JENTRY_ISSTRING;
	if (unlikely(special >= parser->end || *special != '"'))
		return parse_escaped_string(parser, token);
	token->string.text = parser->next;
	token->string.length = (int) (special - parser->next);
	parser->next = special + 1;
	return true;
}

/* What may not follow a word or a number, such as an exponent, is refused as the next token. */
static inline bool
parse_word(Parser *parser, Token *token, const char *word, JEntry type)
{
	ptrdiff_t length = (ptrdiff_t) strlen(word);

	if (parser->end - parser->next < length || memcmp(parser->next, word, length) != 0)
		return false;
	parser->next += length;
	token->type = type;
	return true;
}

static inline bool
parse_number(Parser *parser, Token *token)
{
	const char *after = decimal_parse(parser->next, parser->end, &token->number);
	const char *first;

	if (after == NULL)
		return false;
	first = parser->next + (*parser->next == '-');
	parser->next = after;
	token->type = JENTRY_ISNUMERIC;

	/* JSON forbids leading zeros. */
	return *first != '0' || first + 1 == after || first[1] == '.';
}

static pg_attribute_always_inline bool
parse_value(Parser *parser, int depth)
{
	Token *token;

	if (parser->token == parser->limit)
		return false;
	token = parser->token++;
	switch (peek(parser))
	{
		case '"':
			parser->next++;
			return parse_string(parser, token);
		case '{':
		case '[':
			return depth < MAX_DEPTH && parse_container(parser, token, depth + 1);
		case 't':
			return parse_word(parser, token, "true", JENTRY_ISBOOL_TRUE);
		case 'f':
			return parse_word(parser, token, "false", JENTRY_ISBOOL_FALSE);
		case 'n':
			return parse_word(parser, token, "null", JENTRY_ISNULL);
		default:
			return parse_number(parser, token);
	}
}

static inline bool
parse_key(Parser *parser)
{
	return parser->token < parser->limit && take(parser, '"') &&
		   parse_string(parser, parser->token++) && take(parser, ':');
}

static bool
parse_container(Parser *parser, Token *token, int depth)
{
	bool is_object = *parser->next++ == '{';
	char closing = is_object ? '}' : ']';
	uint32 count = 0;

	if (peek(parser) != closing)
	{
		do
		{
			if ((is_object && !parse_key(parser)) || !parse_value(parser, depth))
				return false;
			count++;
		} while (take(parser, ','));
	}
	token->type = JENTRY_ISCONTAINER;
	token->container.header = count | (is_object ? JB_FOBJECT : JB_FARRAY);
	token->container.after = parser->token;
	return take(parser, closing) && (!is_object || count <= MAX_KEYS);
}

static char *write_container(const Token *token, char *out);

static inline const Token *
next_sibling(const Token *token)
{
	return token->type == JENTRY_ISCONTAINER ? token->container.after : token + 1;
}

/* The output begins at an aligned address, and has room after its end. */
static inline char *
pad_to_int(char *out)
{
	memset(out, 0, sizeof(int32));
	return (char *) INTALIGN(out);
}

/* Write a container's child and its JEntry, and return where it ends, or NULL to give up. */
static pg_attribute_always_inline char *
write_child(const Token *token, JEntry *entries, uint32 index, const char *data, char *out)
{
	const char *start = out;

	if (token->type == JENTRY_ISSTRING)
		out = literal_copy(out, token->string.text, token->string.text + token->string.length);
	else if (token->type == JENTRY_ISNUMERIC)
	{
		out = pad_to_int(out);
		out += decimal_store(token->number, out);
	}
	else if (token->type == JENTRY_ISCONTAINER &&
			 (out = write_container(token, pad_to_int(out))) == NULL)
		return NULL;
	entries[index] =
		token->type | (index % JB_OFFSET_STRIDE == 0 ? JENTRY_HAS_OFF | (JEntry) (out - data)
													 : (JEntry) (out - start));
	return out;
}

/* Shorter keys come first. */
static inline int
compare_keys(const Token *a, const Token *b)
{
	if (a->string.length != b->string.length)
		return a->string.length - b->string.length;
	return memcmp(a->string.text, b->string.text, a->string.length);
}

/* Returns false if a key is repeated. */
static inline bool
sort_keys(const Token *key, uint32 count, const Token **sorted)
{
	for (uint32 i = 0; i < count; i++, key = next_sibling(key + 1))
	{
		uint32 place = i;
		int order = 1;

		for (; place > 0 && (order = compare_keys(key, sorted[place - 1])) < 0; place--)
			sorted[place] = sorted[place - 1];
		if (order == 0)
			return false;
		sorted[place] = key;
	}
	return true;
}

/* Returns where the container ends, or NULL to give up. */
static char *
write_container(const Token *token, char *out)
{
	JsonbContainer *container = (JsonbContainer *) out;
	uint32 count = token->container.header & JB_CMASK;
	const Token *child = token + 1;
	const Token *keys[MAX_KEYS];
	const char *data;

	container->header = token->container.header;
	if (JsonContainerIsArray(container))
	{
		data = out = (char *) &container->children[count];
		for (uint32 i = 0; i < count && out != NULL; i++, child = next_sibling(child))
			out = write_child(child, container->children, i, data, out);
		return out;
	}

	if (!sort_keys(child, count, keys))
		return NULL;
	data = out = (char *) &container->children[2 * count];
	for (uint32 i = 0; i < count; i++)
		out = write_child(keys[i], container->children, i, data, out);
	for (uint32 i = 0; i < count && out != NULL; i++)
		out = write_child(keys[i] + 1, container->children, count + i, data, out);
	return out;
}

bool
json_read(char *start, const char *end, int32 typmod, Datum *value)
{
	static Token tokens[MAX_TOKENS];
	Parser parser = {start, end, &tokens[1], &tokens[MAX_TOKENS]};
	const Token *root = &tokens[1];
	const char *after;
	char *result;

	if (!parse_value(&parser, 0) || peek(&parser) != '\0' || parser.next != end)
		return false;

	/* A scalar is stored as an array of one. */
	if (root->type != JENTRY_ISCONTAINER)
	{
		tokens[0].container.header = 1 | JB_FARRAY | JB_FSCALAR;
		root = &tokens[0];
	}
	result = palloc((parser.token - tokens) * MAX_TOKEN_BYTES + (end - start) + LITERAL_PADDING);
	if ((after = write_container(root, VARDATA(result))) == NULL)
		return false;
	SET_VARSIZE(result, after - result);
	*value = PointerGetDatum(result);
	return true;
}
