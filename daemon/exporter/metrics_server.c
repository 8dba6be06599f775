/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "metrics_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <strings.h>

#include "base/text.h"
#include "exposition.h"
#include "log.h"

#define MAX_CONNECTIONS 128U
#define IDLE_TIMEOUT_S 10U
#define DIGITS "0123456789"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)
DEFINE_CLEANUP(struct MHD_Response *, MHD_destroy_response)

static bool is_off(const char *address)
{
	return strcasecmp(address, "off") == 0 || strcasecmp(address, "no") == 0;
}

/* "PORT" is on loopback and ":PORT" everywhere. No name is looked up: that could take long. */
static int parse_address(const char *address, struct addrinfo **ret, struct error *err)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	int length = colon ? (int)(colon - address) : 0;
	bool has_brackets = length >= 2 && address[0] == '[' && colon[-1] == ']';
	char typed[NI_MAXHOST];
	const char *host = typed;

	snprintf(typed, sizeof(typed), "%.*s", length - 2 * has_brackets, address + has_brackets);
	if (!colon || strcasecmp(typed, "localhost") == 0)
		host = "127.0.0.1";
	else if (length == 0)
		host = "0.0.0.0";
	if (!*port || port[strspn(port, DIGITS)] || strtoul(port, NULL, 10) > UINT16_MAX ||
	    has_brackets != (strchr(host, ':') != NULL) ||
	    getaddrinfo(host, port, &hints, ret) != 0)
		return error_say(
			err, -EINVAL,
			"expected \"off\", or an address in numbers with its port, such as " METRICS_DEFAULT_ADDRESS
			" or [::]:9746");
	return 0;
}

int metrics_check_address(const char *address, struct error *err)
{
	_cleanup_(freeaddrinfop) struct addrinfo *parsed = NULL;

	return is_off(address) ? 0 : parse_address(address, &parsed, err);
}

static void log_address(int fd)
{
	char host[NI_MAXHOST], port[NI_MAXSERV];
	struct sockaddr_storage bound;
	socklen_t size = sizeof(bound);

	if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0 &&
	    getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) == 0)
		log_message(LOG_INFO, "metrics", "listening on %s, port %s", host, port);
}

/* libmicrohttpd could do this, but would not say what went wrong. */
static int listen_on(const char *address, struct error *err)
{
	_cleanup_(freeaddrinfop) struct addrinfo *parsed = NULL;
	_cleanup_close_ int fd = -1;
	int r = parse_address(address, &parsed, err);

	if (r < 0)
		return r;
	fd = socket(parsed->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, parsed->ai_addr, parsed->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
		r = error_errno(err, "cannot listen on %s", address);
		error_remedy(err, "\"listen\" under [metrics] chooses another address");
		return r;
	}
	return take_fd(fd);
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *text)
{
	_cleanup_(MHD_destroy_responsep) struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, EXPOSITION_CONTENT_TYPE);
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	return MHD_queue_response(connection, status, response);
}

static enum MHD_Result answer(void *metrics, struct MHD_Connection *connection, const char *path,
			      const char *method, _unused_ const char *version,
			      _unused_ const char *body, _unused_ size_t *body_size,
			      _unused_ void **request)
{
	_cleanup_free_ char *page = NULL;
	size_t size;
	FILE *out;

	if (!text_equal(path, "/metrics"))
		return respond(connection, MHD_HTTP_NOT_FOUND, "see /metrics\n");
	if (!text_equal(method, MHD_HTTP_METHOD_GET) && !text_equal(method, MHD_HTTP_METHOD_HEAD))
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");
	out = open_memstream(&page, &size);
	if (!out)
		return MHD_NO;
	metrics_print(metrics, out);
	return fclose(out) == 0 && page ? respond(connection, MHD_HTTP_OK, page) : MHD_NO;
}

int metrics_server_start(const char *address, struct metrics *metrics, struct MHD_Daemon **ret,
			 struct error *err)
{
	_cleanup_close_ int fd = -1;
	struct MHD_Daemon *server;

	if (is_off(address))
		return 0;
	fd = listen_on(address, err);
	if (fd < 0)
		return fd;
	server = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
				  metrics, MHD_OPTION_LISTEN_SOCKET, fd,
				  MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
				  MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
	if (!server)
		return error_say(err, -EIO, "cannot start libmicrohttpd");
	log_address(take_fd(fd));
	*ret = server;
	return 0;
}

void metrics_server_stop(struct MHD_Daemon *server)
{
	if (server)
		MHD_stop_daemon(server);
}
