/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A receiver's answer, as each type of destination reads it: three digits of status, then the body.
 */
#include "../../daemon/exporter/http.h"
#include "../../daemon/exporter/profile_sender.h"
#include "../../daemon/exporter/settings.h"
#include "../../daemon/exporter/verdict.h"
#include "fuzz.h"
#include "log.h"

const struct log_identity log_identity;

#define SECRET "c2VjcmV0IHRva2Vu"

static struct settings settings;
static struct http_client *client;

/* The state is then the protocol itself. */
WRAP(int, profile_sender_open, _unused_ struct courier *courier,
     const struct profile_protocol *protocol, const void **ret_state)
{
	*ret_state = protocol;
	return 0;
}

WRAP(void, courier_count, void)
{
}

WRAP(void, courier_note_refusal, _unused_ struct courier *courier, const char *reason)
{
	assert(strlen(reason) > 0);
}

/* The client holds a secret, and never makes a request. */
int LLVMFuzzerInitialize(_unused_ int *argc, _unused_ char ***argv)
{
	static const char config[] = "[export a]\ntype = otlp\nurl = http://127.0.0.1\n"
				     "token-file = /proc/self/cwd/token\n";
	const char *secret;

	fuzz_write_file("perfkeep.conf", config, strlen(config));
	fuzz_write_file("token", SECRET, strlen(SECRET));
	assert(settings_load(&settings, "./perfkeep.conf", NULL) == 0);
	assert(http_client_new(&settings.destinations[0], -1, &client, NULL) == 0);
	assert(http_secret(client, "token-file", &secret, NULL) == 0);
	return 0;
}

static void read_as(const char *name, const struct http_response *response, enum verdict usual)
{
	const struct destination_type *type = destination_type_find(name);
	const struct profile_protocol *protocol;

	if (type->judge && type->judge(response, usual) == VERDICT_ACCEPTED)
		assert(response->status / 100 == 2);
	if (type->deliver != profile_sender_deliver)
		return;
	type->open(NULL, (void **)&protocol, NULL);
	if (protocol->read_success)
		protocol->read_success(NULL, response);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(http_response_done) struct http_response response = {};
	struct error description;
	char status[4] = {};
	enum verdict usual;

	if (size < 3)
		return 0;
	response.status = strtol(memcpy(status, bytes, 3), NULL, 10);
	snprintf(response.content_type, sizeof(response.content_type), "%s",
		 size % 2 ? "text/html" : "");
	buffer_add(&response.body, bytes + 3, size - 3);
	buffer_add_zeros(&response.body, 1);
	response.body.size--;

	http_describe(client, &response, &description);
	assert(!strstr(description.message, SECRET) && !strchr(description.message, '\n'));
	usual = verdict_of(&response, &description);
	read_as("otlp", &response, usual);
	read_as("pyroscope", &response, usual);
	read_as("s3", &response, usual);
	return 0;
}
