/*
 * http.h
 *	  POST requests through libcurl, from a connector's worker.
 */
#ifndef STREAM_CONNECT_SINK_HTTP_H
#define STREAM_CONNECT_SINK_HTTP_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

/* Only the URL and the time limit are required. */
typedef struct HttpOptions
{
	const char *url;
	long timeout; /* for a whole request, in milliseconds */
	const char *ca_file;
	const char *username;
	const char *password;
} HttpOptions;

typedef struct HttpReply
{
	int status;			 /* 0 if there was no whole reply */
	const char *failure; /* why not; it names the host, and no more of the URL */
	int64 retry_after;	 /* in seconds, or 0 */
} HttpReply;

typedef struct HttpClient HttpClient;

extern void http_client_check_url(const char *url);
extern HttpClient *http_client_open(const HttpOptions *options);
extern HttpReply http_client_post(HttpClient *client, List *headers, const StringInfoData *body);

#endif
