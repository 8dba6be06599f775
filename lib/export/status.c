/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "export/status.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "export/unsent.h"
#include "store/segment_state.h"

struct json_object *export_status_of(const struct ledger *ledger, int store_fd)
{
	_cleanup_(unsent_done) struct unsent unsent = {};
	struct json_object *status = ledger_describe(ledger);
	uint64_t now_ns = clock_now_ns(CLOCK_REALTIME), oldest_ns = now_ns, bytes = 0;

	/* A backlog that cannot be counted is left out, not called empty. */
	if (unsent_list(&unsent, ledger, store_fd) < 0)
		return status;
	for (size_t i = 0; i < unsent.count; i++) {
		bytes += unsent.segments[i].size_bytes;
		oldest_ns = MIN(oldest_ns, unsent.segments[i].end_ns);
	}
	json_set_u64(status, "backlog_segments", unsent.count);
	json_set_u64(status, "backlog_bytes", bytes);
	json_set_u64(status, "backlog_seconds", (now_ns - oldest_ns) / NS_PER_SEC);
	return status;
}

static struct json_object *read_destination(int store_fd, const char *name)
{
	_cleanup_(ledger_done) struct ledger ledger = {};
	int r;

	snprintf(ledger.name, sizeof(ledger.name), "%s", name);
	r = ledger_load(&ledger, store_fd);
	if (r < 0) {
		error_set(&ledger.last_error, r, "cannot read " STORE_EXPORT "/%s.json", name);
		ledger.last_error_ns = clock_now_ns(CLOCK_REALTIME);
		return ledger_describe(&ledger);
	}
	return export_status_of(&ledger, store_fd);
}

struct json_object *export_status_read(int store_fd)
{
	_cleanup_close_ int fd = openat(store_fd, EXPORT_ROSTER, O_RDONLY | O_CLOEXEC);
	_cleanup_(buffer_done) struct buffer roster = {};
	struct json_object *status, *destinations;

	if (fd < 0 || file_read(store_fd, EXPORT_ROSTER, 64 * KIB, &roster) < 0)
		return NULL;
	status = json_object_new_object();
	json_set_bool(status, "running", segment_is_being_written(fd));
	destinations = json_set(status, "destinations", json_object_new_array());
	for (char *rest = (char *)roster.data; rest;) {
		const char *name = strsep(&rest, "\n");

		if (session_name_check(name, NULL) == 0)
			json_append(destinations, read_destination(store_fd, name));
	}
	return status;
}
