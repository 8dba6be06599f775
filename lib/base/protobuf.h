/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * protobuf.h: writing a message piece by piece.
 *
 * Protobuf messages that follow each other read as one, with their lists joined. So each item of a
 * list can go out as a message of its own when it is first met, and no tree is built.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

static inline void protobuf_append(struct buffer *out, const ProtobufCMessage *message)
{
	uint8_t *room = buffer_reserve(out, protobuf_c_message_get_packed_size(message));

	if (room)
		out->size += protobuf_c_message_pack(message, room);
}

/* Appends a message of the type, as init leaves it but for one item in a list. */
#define PROTOBUF_APPEND_ITEM(out, type, init, list, item) \
	do {                                              \
		type piece_ = init;                       \
		__typeof__(*piece_.list) item_ = (item);  \
                                                          \
		piece_.n_##list = 1;                      \
		piece_.list = &item_;                     \
		protobuf_append(out, &piece_.base);       \
	} while (0)

/* For a field of bytes, which is encoded as a nested message is. */
static inline ProtobufCBinaryData protobuf_bytes(const struct buffer *buf)
{
	return (ProtobufCBinaryData){ buf->size, buf->data };
}
