/*
 * token.h
 *	  A block's text as tokens, from PostgreSQL's own scanner.
 */
#ifndef STREAM_SYNTAX_TOKEN_H
#define STREAM_SYNTAX_TOKEN_H

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_WORD, /* a keyword or an unquoted name */
	TOKEN_QUOTED,
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_SYMBOL
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	int start; /* byte offsets in the text */
	int end;
	int span; /* how many tokens ahead its match is, if it opens a parenthesis or a bracket */
	const char *value; /* names are folded and unquoted; strings are unescaped */
	bool reserved;	   /* a keyword that cannot be an alias */
} Token;

/* The array ends with TOKEN_END. */
extern Token *token_scan(const char *text);
extern int token_match(Token *tokens);
extern bool token_is(const Token *token, const char *word);
extern bool token_starts(const Token *token, const char *words);
extern bool token_is_name(const Token *token);
extern const Token *token_closing(const Token *opening);

#endif
