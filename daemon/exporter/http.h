/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * http.h: one destination's connection, with its TLS, proxy and credentials. It never follows a
 * redirect, so that no secret reaches another host. Not thread-safe.
 */
#pragma once

#include <curl/curl.h>

#include "base/buffer.h"
#include "section.h"

struct http_client;

/* All borrowed. */
struct http_request {
	const char *method;
	const char *url;
	const char *const *headers; /* "Name: value", up to a NULL; or NULL */
	const void *body; /* if it is NULL, the body is the start of body_fd */
	int body_fd;
	uint64_t body_size;
	/* Optional. Called before each attempt, to sign it or to bring body_size up to date. */
	int (*prepare)(void *context, struct http_client *client, struct error *err);
	void *context;
};

/* Zero-initialise it. */
struct http_response {
	long status;
	char content_type[64];
	uint64_t retry_after_ns; /* 0 if the receiver did not say */
	struct buffer body; /* its first 64 KiB, with a NUL after them */
};

/* Borrows the section. Once stop_fd is readable, a request gets two more seconds. */
int http_client_new(const struct section *section, int stop_fd, struct http_client **ret,
		    struct error *err);
void http_client_free(struct http_client *client);

/* One attempt. Returns 0 for an answer of any status, or -ECANCELED, or why none came. */
int http_perform(struct http_client *client, const struct http_request *request,
		 struct http_response *response, struct error *err);
void http_response_done(struct http_response *response);
/* Describes the latest answer, with the gist of its body and without this attempt's secrets. */
void http_describe(const struct http_client *client, const struct http_response *response,
		   struct error *err);
/* The same of another text from the receiver. The caller frees it. NULL if out of memory. */
char *http_excerpt(const struct http_client *client, const char *text);

/* For a request's prepare(). What they set and return lasts for the attempt. */
CURL *http_handle(struct http_client *client);
int http_add_header(struct http_client *client, const char *name, const char *value,
		    struct error *err);
/* Reads the file that the key names, and keeps its text out of messages. */
int http_secret(struct http_client *client, const char *key, const char **ret, struct error *err);
