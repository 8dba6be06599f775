/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* protocol.h: the control socket's messages, for both ends. docs/protocol.md lists the methods. */
#pragma once

#include <sys/un.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"

#define CONTROL_INTERFACE "io.perfkeep"
#define CONTROL_METHOD(name) CONTROL_INTERFACE "." name

/* The option if it is not NULL, else $PERFKEEP_SOCKET, else the default. */
const char *control_socket_path(const char *option);
int control_address(const char *path, struct sockaddr_un *ret, struct error *err);

/* Appends the message in varlink's form: JSON, then a NUL. */
void control_encode(struct json_object *message, struct buffer *out);
/*
 * Takes the first message off the buffer, for the caller to own. Returns 1, or 0 if it is not all
 * there yet, or -EBADMSG or -ENOMEM.
 */
int control_decode(struct buffer *in, struct json_object **ret);

/* A reply that carries a failure, and back. */
struct json_object *control_error_reply(const char *name, const struct error *err);
/* 0 if the reply is no error. */
int control_reply_error(struct json_object *reply, struct error *err);
