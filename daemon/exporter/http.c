/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "http.h"

#include <openssl/evp.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "excerpt.h"
#include "http_syntax.h"
#include "secret.h"

#define MAX_RESPONSE_BYTES (64 * KIB)
#define STOP_GRACE_NS (2 * NS_PER_SEC)
/* An upload may take as long as it would at this rate, on top of the timeout. */
#define SLOWEST_BYTES_PER_SEC (32 * KIB)

struct http_client {
	const struct section *section;
	int stop_fd;
	CURLM *multi; /* keeps the connection, and lets stop_fd end a wait */
	CURL *easy;

	/* Of the latest attempt. */
	const struct http_request *request;
	uint64_t body_offset;
	struct curl_slist *headers;
	struct secret_list secrets;
	char failure[CURL_ERROR_SIZE];
};

DEFINE_CLEANUP(struct http_client *, http_client_free)

int http_client_new(const struct section *section, int stop_fd, struct http_client **ret,
		    struct error *err)
{
	_cleanup_(http_client_freep) struct http_client *client = malloc(sizeof(*client));

	if (!client)
		return error_oom(err);
	*client = (struct http_client){
		.section = section,
		.stop_fd = stop_fd,
		.multi = curl_multi_init(),
		.easy = curl_easy_init(),
	};
	if (!client->multi || !client->easy)
		return error_oom(err);
	*ret = take_ptr(client);
	return 0;
}

static void forget_attempt(struct http_client *client)
{
	curl_slist_free_all(take_ptr(client->headers));
	secret_list_done(&client->secrets);
	client->body_offset = 0;
	client->failure[0] = '\0';
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	curl_easy_cleanup(client->easy);
	curl_multi_cleanup(client->multi);
	forget_attempt(client);
	free(client);
}

CURL *http_handle(struct http_client *client)
{
	return client->easy;
}

static int add_line(struct http_client *client, const char *line, struct error *err)
{
	struct curl_slist *longer = curl_slist_append(client->headers, line);

	if (!longer)
		return error_oom(err);
	client->headers = longer;
	return 0;
}

int http_add_header(struct http_client *client, const char *name, const char *value,
		    struct error *err)
{
	_cleanup_free_ char *line = NULL;

	if (asprintf(&line, "%s: %s", name, value) < 0)
		return error_oom(err);
	return add_line(client, line, err);
}

static int keep_secret(struct http_client *client, char *text, struct error *err)
{
	return secret_list_add(&client->secrets, text) < 0 ? error_oom(err) : 0;
}

/* As basic authentication sends it, and so as a receiver may quote it. */
static int keep_login(struct http_client *client, const char *user, const char *password,
		      struct error *err)
{
	_cleanup_free_ char *login = NULL;
	int length = asprintf(&login, "%s:%s", user, password);
	char *base64 = length < 0 ? NULL : malloc(EVP_ENCODE_LENGTH(length));

	if (base64)
		EVP_EncodeBlock((uint8_t *)base64, (const uint8_t *)login, length);
	return keep_secret(client, base64, err);
}

int http_secret(struct http_client *client, const char *key, const char **ret, struct error *err)
{
	char *text = NULL;
	int r = secret_read(client->section, key, &text, err) ?: keep_secret(client, text, err);

	if (r == 0)
		*ret = text;
	return r;
}

char *http_excerpt(const struct http_client *client, const char *text)
{
	return excerpt_of(text, strlen(text), &client->secrets);
}

static int add_secret_headers(struct http_client *client, struct error *err)
{
	_cleanup_free_ char *text = NULL;
	int r = secret_read_lines(client->section, "headers-file", &text, err);

	for (char *rest = text; r == 0 && rest;) {
		const char *line = strsep(&rest, "\r\n"), *value = strchr(line, ':');

		if (!*line)
			continue;
		if (http_check_header(line, NULL) < 0)
			return error_say(err, -EINVAL,
					 "each line of the headers-file must be \"Name: value\"");
		r = keep_secret(client, strdup(value + 1 + strspn(value + 1, " \t")), err) ?:
			    add_line(client, line, err);
	}
	return r;
}

static int set_headers(struct http_client *client, struct error *err)
{
	const struct section *section = client->section;
	const char *const *own = client->request->headers;
	const char *line, *tenant = section_text(section, "tenant");
	int r = tenant ? http_add_header(client, "X-Scope-OrgID", tenant, err) : 0;

	for (size_t i = 0; r == 0 && own && own[i]; i++)
		r = add_line(client, own[i], err);
	for (size_t i = 0; r == 0 && (line = section_item(section, "header", i)); i++)
		r = add_line(client, line, err);
	if (r == 0 && section_text(section, "headers-file"))
		r = add_secret_headers(client, err);
	return r;
}

static int set_credentials(struct http_client *client, struct error *err)
{
	static const struct {
		const char *key;
		CURLoption option;
		enum {
			PLAIN,
			PATH,
			SECRET
		} kind;
		const char *user_key; /* of a password */
	} options[] = {
		{ "ca-file", CURLOPT_CAINFO, .kind = PATH },
		{ "ca-file", CURLOPT_PROXY_CAINFO, .kind = PATH },
		{ "cert-file", CURLOPT_SSLCERT, .kind = PATH },
		{ "key-file", CURLOPT_SSLKEY, .kind = PATH },
		{ "token-file", CURLOPT_XOAUTH2_BEARER, .kind = SECRET },
		{ "user", CURLOPT_USERNAME, .kind = PLAIN },
		{ "password-file", CURLOPT_PASSWORD, SECRET, "user" },
		{ "proxy-user", CURLOPT_PROXYUSERNAME, .kind = PLAIN },
		{ "proxy-password-file", CURLOPT_PROXYPASSWORD, SECRET, "proxy-user" },
	};
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(options); i++) {
		const char *key = options[i].key, *value = section_text(client->section, key);
		char path[PATH_MAX];

		if (value && options[i].kind == PATH) {
			r = secret_path(client->section, key, path, err);
			value = path;
		} else if (value && options[i].kind == SECRET) {
			r = http_secret(client, key, &value, err);
		}
		if (r == 0 && value && options[i].user_key)
			r = keep_login(client, section_text(client->section, options[i].user_key),
				       value, err);
		if (r == 0 && value && curl_easy_setopt(client->easy, options[i].option, value))
			r = error_say(err, -EINVAL, "libcurl does not take the %s", key);
	}
	return r;
}

static void set_connection(struct http_client *client)
{
	const struct section *section = client->section;
	const char *proxy = section_text(section, "proxy");
	long timeout_ms = (long)(section_duration_ns(section, "timeout") / NS_PER_MS);
	long verify = section_flag(section, "tls-verify");
	CURL *easy = client->easy;

	curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->failure);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	/* Or a stop, and with it every destination's reload, would wait for a dead name server. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, timeout_ms);
	curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
			 timeout_ms +
				 (long)(client->request->body_size / SLOWEST_BYTES_PER_SEC) * 1000);
	curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, verify);
	curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 2 * verify);
	if (section_text(section, "ca-file"))
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL); /* trust that one alone */
	if (section_text(section, "token-file"))
		curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
	if (proxy) {
		curl_easy_setopt(easy, CURLOPT_PROXY, http_proxy_is_none(proxy) ? "" : proxy);
		curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
	}
}

static size_t read_body(char *room, size_t size, size_t count, void *context)
{
	struct http_client *client = context;
	const struct http_request *request = client->request;
	size_t length = MIN(size * count, request->body_size - client->body_offset);

	if (request->body)
		memcpy(room, (const char *)request->body + client->body_offset, length);
	else if (file_pread_all(request->body_fd, room, length, client->body_offset) < 0)
		return CURL_READFUNC_ABORT;
	client->body_offset += length;
	return length;
}

/* libcurl starts over by itself when a kept connection turns out to be closed. */
static int seek_body(void *context, curl_off_t offset, _unused_ int origin)
{
	((struct http_client *)context)->body_offset = offset;
	return CURL_SEEKFUNC_OK;
}

static size_t write_response(char *bytes, size_t size, size_t count, void *context)
{
	struct buffer *body = context;

	buffer_add(body, bytes, MIN(size * count, MAX_RESPONSE_BYTES - body->size));
	return size * count;
}

static void set_transfer(struct http_client *client, struct http_response *response)
{
	const struct http_request *request = client->request;
	CURL *easy = client->easy;

	curl_easy_setopt(easy, CURLOPT_URL, request->url);
	if (text_equal(request->method, "POST")) {
		curl_easy_setopt(easy, CURLOPT_POST, 1L);
		curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
	} else if (text_equal(request->method, "PUT")) {
		curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
		curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body_size);
	} else {
		curl_easy_setopt(easy, CURLOPT_NOBODY, (long)text_equal(request->method, "HEAD"));
	}
	curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_body);
	curl_easy_setopt(easy, CURLOPT_READDATA, client);
	curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, seek_body);
	curl_easy_setopt(easy, CURLOPT_SEEKDATA, client);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, write_response);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, &response->body);
	curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
}

/* Returns a CURLcode, or -ECANCELED. The grace lets a clean stop send nothing twice. */
static int run_transfer(struct http_client *client)
{
	uint64_t deadline_ns = UINT64_MAX;
	const CURLMsg *message;
	int n_left;

	while (curl_multi_perform(client->multi, &n_left) == CURLM_OK && n_left > 0) {
		struct curl_waitfd stop = { .fd = client->stop_fd, .events = CURL_WAIT_POLLIN };
		bool is_stopping = deadline_ns != UINT64_MAX;

		if (clock_now_ns(CLOCK_MONOTONIC) > deadline_ns)
			return -ECANCELED;
		curl_multi_poll(client->multi, &stop, !is_stopping, is_stopping ? 100 : 60000,
				NULL);
		if (stop.revents)
			deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + STOP_GRACE_NS;
	}
	message = curl_multi_info_read(client->multi, &n_left);
	return message ? (int)message->data.result : CURLE_OUT_OF_MEMORY;
}

static int read_response(struct http_client *client, struct http_response *response,
			 struct error *err)
{
	char *end = buffer_reserve(&response->body, 1), *type = NULL;
	curl_off_t seconds = 0;

	if (!end)
		return error_oom(err);
	*end = '\0';
	curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &response->status);
	curl_easy_getinfo(client->easy, CURLINFO_CONTENT_TYPE, &type);
	curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &seconds);
	snprintf(response->content_type, sizeof(response->content_type), "%s", type ?: "");
	response->retry_after_ns = CLAMP(seconds, 0, INT32_MAX) * NS_PER_SEC;
	return 0;
}

static int describe_failure(struct http_client *client, CURLcode code, struct error *err)
{
	_cleanup_free_ char *words = http_excerpt(client, client->failure);

	error_say(err, -ECOMM, "%s", words && *words ? words : curl_easy_strerror(code));
	if (code == CURLE_PEER_FAILED_VERIFICATION)
		error_remedy(err, "check the url's host name, or name a private CA with ca-file");
	return -ECOMM;
}

int http_perform(struct http_client *client, const struct http_request *request,
		 struct http_response *response, struct error *err)
{
	int r;

	curl_easy_reset(client->easy);
	forget_attempt(client);
	http_response_done(response);
	client->request = request;
	r = set_credentials(client, err) ?: set_headers(client, err);
	if (r == 0 && request->prepare)
		r = request->prepare(request->context, client, err);
	if (r < 0)
		return r;
	set_connection(client);
	set_transfer(client, response);
	curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, client->headers);

	if (curl_multi_add_handle(client->multi, client->easy) != CURLM_OK)
		return error_oom(err);
	r = run_transfer(client);
	curl_multi_remove_handle(client->multi, client->easy);
	if (r < 0)
		return r;
	return r == CURLE_OK ? read_response(client, response, err) :
			       describe_failure(client, r, err);
}

void http_response_done(struct http_response *response)
{
	buffer_done(&response->body);
	*response = (struct http_response){};
}

void http_describe(const struct http_client *client, const struct http_response *response,
		   struct error *err)
{
	_cleanup_free_ char *words = NULL;
	char *target = NULL;

	curl_easy_getinfo(client->easy, CURLINFO_REDIRECT_URL, &target);
	words = target ? excerpt_of(target, strcspn(target, "?#"), &client->secrets) :
			 excerpt_of(response->body.data, response->body.size, &client->secrets);
	error_say(err, -EREMOTEIO, "HTTP %ld%s%s", response->status,
		  target	  ? ": a redirect to " :
		  words && *words ? ": " :
				    "",
		  words ?: "");
}
