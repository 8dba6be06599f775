/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* store_status.h: the store's part of "perfkeep status". */
#pragma once

struct json_object;

/* Takes the reply's "store". Returns the exit status. */
int store_status_print(struct json_object *store, const char *path);
