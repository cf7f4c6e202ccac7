/*
 * http.c
 *	  POST requests through libcurl.
 *
 * The multi interface lets the worker see to its signals during a request.  libcurl calls nothing
 * of PostgreSQL's, and what an error leaves behind goes with the process.
 */
#include "postgres.h"

#include <curl/curl.h>
#include <signal.h>

#include "connect/sink/http.h"
#include "connect/worker.h"

#define POLL_MILLISECONDS 100

/* A reply's body is not wanted.  Past this size it is not worth reading to keep the connection. */
#define MAX_REPLY_BYTES (64 * 1024)

/* curl_easy_setopt() checks the type of its value only where it is a macro. */
#define SET_OPTION(client, option, value) \
	check_option(curl_easy_setopt((client)->easy, option, value), #option)

struct HttpClient
{
	CURLM *multi;
	CURL *easy;
	size_t reply_bytes;
	char failure[CURL_ERROR_SIZE];
};

static void
check_option(CURLcode code, const char *option)
{
	if (code != CURLE_OK)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("libcurl refused %s: %s", option, curl_easy_strerror(code)));
}

static void
check_multi(CURLMcode code)
{
	if (code != CURLM_OK)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("libcurl failed: %s", curl_multi_strerror(code)));
}

static void *
check_allocated(void *pointer)
{
	if (pointer == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	return pointer;
}

static bool
has_part(CURLU *parsed, CURLUPart which)
{
	char *part = NULL;
	bool found = curl_url_get(parsed, which, &part, 0) == CURLUE_OK;

	curl_free(part);
	return found;
}

/* The errors leave the URL out, since it may hold a secret. */
void
http_client_check_url(const char *url)
{
	CURLU *parsed = check_allocated(curl_url());
	bool valid =
		(pg_strncasecmp(url, "http://", 7) == 0 || pg_strncasecmp(url, "https://", 8) == 0) &&
		curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
	bool has_user = has_part(parsed, CURLUPART_USER) || has_part(parsed, CURLUPART_PASSWORD);

	curl_url_cleanup(parsed);
	for (const char *next = url; *next != '\0'; next++)
		valid = valid && (unsigned char) *next > ' ';
	if (!valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"url\" is not a valid HTTP or HTTPS URL"),
				errhint("Write it like 'https://hooks.example.org/alerts'."));
	if (has_user)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"url\" must not have a user name or a password"),
				errhint("Everyone can read a server's options. Put them in a user mapping."));
}

static size_t
discard_reply(char *data, size_t size, size_t count, void *arg)
{
	HttpClient *client = arg;

	client->reply_bytes += size * count;
	return client->reply_bytes <= MAX_REPLY_BYTES ? size * count : 0;
}

HttpClient *
http_client_open(const HttpOptions *options)
{
	HttpClient *client = palloc0(sizeof(HttpClient));

	check_option(curl_global_init(CURL_GLOBAL_DEFAULT), "to start");
	client->multi = check_allocated(curl_multi_init());
	client->easy = check_allocated(curl_easy_init());

	SET_OPTION(client, CURLOPT_URL, options->url);
	SET_OPTION(client, CURLOPT_FOLLOWLOCATION, 0L);
	SET_OPTION(client, CURLOPT_SSL_VERIFYPEER, 1L);
	SET_OPTION(client, CURLOPT_SSL_VERIFYHOST, 2L);
	SET_OPTION(client, CURLOPT_TIMEOUT_MS, options->timeout);
	SET_OPTION(client, CURLOPT_USERAGENT, "stream_connect");
	SET_OPTION(client, CURLOPT_ERRORBUFFER, client->failure);
	SET_OPTION(client, CURLOPT_WRITEFUNCTION, discard_reply);
	SET_OPTION(client, CURLOPT_WRITEDATA, client);

	/* SIGALRM is PostgreSQL's, and the postmaster's environment is not to choose a proxy. */
	SET_OPTION(client, CURLOPT_NOSIGNAL, 1L);
	SET_OPTION(client, CURLOPT_PROXY, "");
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Without this, a request that times out still waits for its thread to resolve the name. */
	SET_OPTION(client, CURLOPT_QUICK_EXIT, 1L);
#endif
	if (options->ca_file != NULL)
	{
		SET_OPTION(client, CURLOPT_CAINFO, options->ca_file);
		(void) curl_easy_setopt(client->easy, CURLOPT_CAPATH, (char *) NULL);
	}
	if (options->username != NULL)
	{
		SET_OPTION(client, CURLOPT_USERNAME, options->username);
		SET_OPTION(client, CURLOPT_PASSWORD, options->password);
	}
	return client;
}

/* Returns whether the request is still under way. */
static bool
perform(HttpClient *client)
{
	sigset_t all;
	sigset_t before;
	CURLMcode code;
	int running;

	/* This may start a thread to resolve a name, in which no handler of PostgreSQL's must run. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	code = curl_multi_perform(client->multi, &running);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	check_multi(code);
	return running > 0;
}

/* libcurl's text may quote a certificate, whose bytes need not be valid in our encoding. */
static const char *
describe_failure(const HttpClient *client, CURLcode code)
{
	char *text = pstrdup(client->failure[0] != '\0' ? client->failure : curl_easy_strerror(code));

	for (char *next = text; *next != '\0'; next++)
		if (*next < ' ' || *next > '~')
			*next = '?';
	return text;
}

static HttpReply
read_reply(HttpClient *client)
{
	const CURLMsg *done = curl_multi_info_read(client->multi, &(int){0});
	curl_off_t retry_after = 0;
	long status = 0;

	Assert(done != NULL && done->msg == CURLMSG_DONE);
	if (done->data.result != CURLE_OK && client->reply_bytes <= MAX_REPLY_BYTES)
		return (HttpReply){.failure = describe_failure(client, done->data.result)};
	curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &retry_after);
	return (HttpReply){.status = (int) status, .retry_after = Max(retry_after, 0)};
}

/* "headers" are whole lines, which libcurl sends as they are. */
HttpReply
http_client_post(HttpClient *client, List *headers, const StringInfoData *body)
{
	/* Without the empty header, libcurl would wait for permission to send a large body. */
	struct curl_slist *lines = check_allocated(curl_slist_append(NULL, "Expect:"));
	HttpReply reply;
	ListCell *cell;

	foreach(cell, headers)
	{
		Assert(strpbrk(lfirst(cell), "\r\n") == NULL);
		lines = check_allocated(curl_slist_append(lines, lfirst(cell)));
	}
	SET_OPTION(client, CURLOPT_HTTPHEADER, lines);
	SET_OPTION(client, CURLOPT_POSTFIELDSIZE, (long) body->len);
	SET_OPTION(client, CURLOPT_POSTFIELDS, body->data);
	client->reply_bytes = 0;
	client->failure[0] = '\0';

	check_multi(curl_multi_add_handle(client->multi, client->easy));
	while (perform(client))
	{
		check_multi(curl_multi_poll(client->multi, NULL, 0, POLL_MILLISECONDS, NULL));
		connector_wait(PGINVALID_SOCKET, 0);
	}
	reply = read_reply(client);
	check_multi(curl_multi_remove_handle(client->multi, client->easy));
	curl_slist_free_all(lines);
	return reply;
}
