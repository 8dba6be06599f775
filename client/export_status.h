/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* export_status.h: the exporter's part of "perfkeep status". */
#pragma once

struct json_object;

/* Adds "export" to the recorder's status, from the store, if an exporter has ever served that. */
void export_status_add(struct json_object *status);
/* Returns the exit status. */
int export_status_print(struct json_object *status);
