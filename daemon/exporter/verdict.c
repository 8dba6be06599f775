/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "verdict.h"

#include "base/text.h"
#include "http.h"

/* As Go, nginx and Apache answer http:// on a port for https://. */
static bool wants_tls(const struct http_response *response)
{
	const char *body = (const char *)response->body.data;

	return strstr(body, "HTTP request to an HTTPS") || strstr(body, "plain HTTP");
}

static const char *remedy_for(const struct http_response *response)
{
	long status = response->status;

	if (status == 401 || status == 403)
		return "check the destination's credentials and tenant";
	if (status == 407)
		return "check proxy-user and proxy-password-file";
	if (status == 400 && wants_tls(response))
		return "the url must start with https://";
	if (status / 100 == 3)
		return "redirects are not followed: set url to the receiver itself";
	if (status == 404 || status == 405 || status == 415)
		return "check the url and the type";
	/* A login page, or a web interface that answers every path. */
	if (status / 100 == 2 && response->body.size > 0 &&
	    text_after(response->content_type, "text/html"))
		return "that is a web page and no receiver: check the url";
	return NULL;
}

enum verdict verdict_of(const struct http_response *response, struct error *description)
{
	const char *remedy = remedy_for(response);

	if (remedy) {
		error_remedy(description, "%s", remedy);
		return VERDICT_RETRY;
	}
	if (response->status / 100 == 2)
		return VERDICT_ACCEPTED;
	if (response->status == 413)
		return VERDICT_TOO_LARGE;
	return response->status == 400 || response->status == 422 ? VERDICT_REFUSED : VERDICT_RETRY;
}

enum verdict verdict_by_words(const struct http_response *response, enum verdict usual)
{
	static const struct {
		const char *words;
		enum verdict verdict;
	} refusals[] = {
		/* Pyroscope's, of which some versions send all with a 500. */
		{ "ingestion rate limit", VERDICT_RETRY },
		{ "ingestion window", VERDICT_REFUSED },
		{ "max_profile_size_byte", VERDICT_TOO_LARGE },
		{ "max_profile_stacktrace_samples", VERDICT_TOO_LARGE },
		{ "payload size exceeds limit", VERDICT_TOO_LARGE },
		{ "larger than configured max", VERDICT_TOO_LARGE },
		/* The OpenTelemetry Collector's answer, with a 400. */
		{ "request body too large", VERDICT_TOO_LARGE },
	};
	const struct buffer *body = &response->body;

	for (size_t i = 0; response->status >= 400 && i < ARRAY_SIZE(refusals); i++)
		if (memmem(body->data, body->size, refusals[i].words, strlen(refusals[i].words)))
			return refusals[i].verdict;
	return usual;
}
