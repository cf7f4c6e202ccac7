/*
 * redirect.h
 *	  Sending the server's direct calls of one function to another.
 */
#ifndef STREAM_GRAMMAR_REDIRECT_H
#define STREAM_GRAMMAR_REDIRECT_H

typedef void (*AnyFunction)(void);

/*
 * Returns NULL if the calls now go to the replacement, and works() agrees.
 * Otherwise the server's code is as it was, and the result is a sentence that
 * says why.  Calls from shared libraries still reach the original.
 */
extern const char *redirect_calls(AnyFunction original, AnyFunction replacement,
								  bool (*works)(void));

#endif
