/*
 * token.c
 *	  A block's text as tokens, from PostgreSQL's own scanner.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "parser/scanner.h"

#include "syntax/token.h"

/* parser/scanner.h promises these numbers to every grammar built on it. */
enum
{
	CORE_IDENT = 258,
	CORE_UIDENT,
	CORE_FCONST,
	CORE_SCONST,
	CORE_USCONST,
	CORE_BCONST,
	CORE_XCONST,
	CORE_OP,
	CORE_ICONST
};

static void
classify(Token *token, int code, const core_YYSTYPE *value, const char *spelling)
{
	int keyword = ScanKeywordLookup(spelling, &ScanKeywords);

	token->kind = TOKEN_SYMBOL;
	token->value = pstrdup(spelling);
	if (keyword >= 0)
	{
		token->kind = TOKEN_WORD;
		token->value = GetScanKeyword(keyword, &ScanKeywords);
		token->reserved = ScanKeywordCategories[keyword] >= TYPE_FUNC_NAME_KEYWORD;
	}
	else if (code == CORE_IDENT || code == CORE_UIDENT)
	{
		token->kind = code == CORE_IDENT && spelling[0] != '"' ? TOKEN_WORD : TOKEN_QUOTED;
		token->value = value->str;
	}
	else if (code == CORE_SCONST)
	{
		token->kind = TOKEN_STRING;
		token->value = value->str;
	}
	else if (code == CORE_ICONST || code == CORE_FCONST)
		token->kind = TOKEN_NUMBER;
}

Token *
token_scan(const char *text)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner = scanner_init(text, &extra, &ScanKeywords, ScanKeywordTokens);
	Size capacity = 64;
	Token *tokens = palloc(capacity * sizeof(Token));

	/* The parser will see the text again, and give any warnings then. */
	extra.escape_string_warning = false;
	for (Size count = 0;; count++)
	{
		core_YYSTYPE value;
		YYLTYPE start;
		int code = core_yylex(&value, &start, scanner);
		const char *spelling;

		CHECK_FOR_INTERRUPTS();
		if (count == capacity)
			tokens = repalloc(tokens, (capacity *= 2) * sizeof(Token));
		if (code == 0)
		{
			tokens[count] = (Token){TOKEN_END, (int) strlen(text), (int) strlen(text), .value = ""};
			break;
		}

		/* The scanner leaves a zero byte after the token, in its own copy. */
		spelling = extra.scanbuf + start;
		tokens[count] = (Token){.start = start, .end = start + (int) strlen(spelling)};
		classify(&tokens[count], code, &value, spelling);
	}
	scanner_finish(scanner);
	token_match(tokens);
	return tokens;
}

/* Is it this unquoted word, given in lower case, or this symbol? */
bool
token_is(const Token *token, const char *word)
{
	return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) &&
		   strcmp(token->value, word) == 0;
}

/* The same for a run of them, separated by spaces. */
bool
token_starts(const Token *token, const char *words)
{
	for (; *words != '\0'; token++)
	{
		size_t length = strcspn(words, " ");

		if ((token->kind != TOKEN_WORD && token->kind != TOKEN_SYMBOL) ||
			strlen(token->value) != length || strncmp(token->value, words, length) != 0)
			return false;
		words += length + (words[length] == ' ');
	}
	return true;
}

bool
token_is_name(const Token *token)
{
	return token->kind == TOKEN_QUOTED || (token->kind == TOKEN_WORD && !token->reserved);
}

/* Pair off the parentheses and brackets, and return how deep they go. */
int
token_match(Token *tokens)
{
	List *open = NIL;
	int deepest = 0;
	int i;

	for (i = 0; tokens[i].kind != TOKEN_END; i++)
	{
		if (token_is(&tokens[i], "(") || token_is(&tokens[i], "["))
			open = lappend_int(open, i);
		else if (open != NIL && (token_is(&tokens[i], ")") || token_is(&tokens[i], "]")))
		{
			tokens[llast_int(open)].span = i - llast_int(open);
			open = list_delete_last(open);
		}
		deepest = Max(deepest, list_length(open));
	}
	for (; open != NIL; open = list_delete_last(open))
		tokens[llast_int(open)].span = i - llast_int(open);
	return deepest;
}

/* The match of an opening parenthesis or bracket, or else the end */
const Token *
token_closing(const Token *opening)
{
	Assert(opening->span > 0);
	return opening + opening->span;
}
