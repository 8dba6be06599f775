/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "export/ledger.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

#define LEDGER_MAX_BYTES (4 * MIB)
/* Up to so many are kept in any case, for a session whose segments are copied back in. */
#define FEW_CURSORS 256

#define get_text(object, key, ret) \
	snprintf(ret, sizeof(ret), "%s", json_get_text(object, key) ?: "")

static const char *const count_names[EXPORT_N_COUNTS] = {
	[EXPORT_SENT_SEGMENTS] = "sent_segments",
	[EXPORT_SENT_SAMPLES] = "sent_samples",
	[EXPORT_SENT_REQUESTS] = "sent_requests",
	[EXPORT_SENT_BYTES] = "sent_bytes",
	[EXPORT_FAILED_REQUESTS] = "failed_requests",
	[EXPORT_REFUSED_REQUESTS] = "refused_requests",
	[EXPORT_REFUSED_SAMPLES] = "refused_samples",
	[EXPORT_REJECTED_PROFILES] = "rejected_profiles",
	[EXPORT_EXPIRED_SEGMENTS] = "expired_segments",
	[EXPORT_DAMAGED_SEGMENTS] = "damaged_segments",
};

static struct segment_path path_of(const struct ledger *ledger)
{
	struct segment_path path;

	snprintf(path.text, sizeof(path.text), STORE_EXPORT "/%s.json", ledger->name);
	return path;
}

bool ledger_takes_session(const struct ledger *ledger, const char *session)
{
	char patterns[sizeof(ledger->sessions)];

	memcpy(patterns, ledger->sessions, sizeof(patterns));
	for (char *rest = patterns; rest;)
		if (fnmatch(strsep(&rest, LEDGER_SESSION_GAPS), session, 0) == 0)
			return true;
	return strcasecmp(ledger->sessions, "all") == 0;
}

struct export_cursor *ledger_cursor(const struct ledger *ledger, const char *session)
{
	for (size_t i = 0; i < ledger->n_cursors; i++)
		if (text_equal(ledger->cursors[i].session.text, session))
			return &ledger->cursors[i];
	return NULL;
}

int ledger_set_cursor(struct ledger *ledger, const struct export_cursor *cursor)
{
	struct export_cursor *place = ledger_cursor(ledger, cursor->session.text);

	if (!place) {
		if (array_reserve(ledger->cursors, ledger->cursors_capacity,
				  ledger->n_cursors + 1) < 0)
			return -ENOMEM;
		place = &ledger->cursors[ledger->n_cursors++];
	}
	*place = *cursor;
	return 0;
}

void ledger_drop_stale_cursors(struct ledger *ledger, int store_fd)
{
	size_t n_kept = 0;

	if (ledger->n_cursors <= FEW_CURSORS)
		return;
	for (size_t i = 0; i < ledger->n_cursors; i++) {
		const struct export_cursor *cursor = &ledger->cursors[i];
		struct segment_path path = segment_path_make(cursor->session.text, "");

		if (faccessat(store_fd, path.text, F_OK, 0) == 0 || errno != ENOENT)
			ledger->cursors[n_kept++] = *cursor;
		else
			ledger->counts[EXPORT_EXPIRED_SEGMENTS] +=
				cursor->position != CURSOR_AT_END;
	}
	ledger->n_cursors = n_kept;
}

struct json_object *ledger_describe(const struct ledger *ledger)
{
	struct json_object *object = json_object_new_object();

	json_set_text(object, "name", ledger->name);
	json_set_text(object, "type", ledger->type);
	json_set_text(object, "url", ledger->url);
	json_set_text(object, "sessions", ledger->sessions);
	for (size_t i = 0; i < EXPORT_N_COUNTS; i++)
		json_set_u64(object, count_names[i], ledger->counts[i]);
	json_set_u64(object, "last_success_ns", ledger->last_success_ns);
	json_set_bool(object, "failing", ledger->is_failing);
	json_set_u64(object, "last_error_ns", ledger->last_error_ns);
	json_set_text(object, "last_error",
		      ledger->last_error_ns ? ledger->last_error.message : NULL);
	json_set_text(object, "remedy",
		      ledger->last_error.remedy[0] ? ledger->last_error.remedy : NULL);
	return object;
}

int ledger_save(const struct ledger *ledger, int store_fd)
{
	_cleanup_json_ struct json_object *object = ledger_describe(ledger);
	struct json_object *cursors = json_set(object, "cursors", json_object_new_array());
	const char *text;

	for (size_t i = 0; i < ledger->n_cursors; i++) {
		struct json_object *cursor = json_append(cursors, json_object_new_object());

		json_set_text(cursor, "session", ledger->cursors[i].session.text);
		json_set_text(cursor, "segment", ledger->cursors[i].segment.text);
		json_set_u64(cursor, "position", ledger->cursors[i].position);
	}
	text = json_format(object);
	if (!text || !cursors || json_length(cursors) < ledger->n_cursors)
		return -ENOMEM;
	return file_replace(store_fd, path_of(ledger).text, text, strlen(text), 0640);
}

static int load_cursor(struct ledger *ledger, struct json_object *object)
{
	struct export_cursor cursor = { .position = json_get_u64(object, "position") };

	get_text(object, "session", cursor.session.text);
	if (segment_name_parse(json_get_text(object, "segment") ?: "", &cursor.segment) < 0)
		return -EBADMSG;
	return ledger_set_cursor(ledger, &cursor);
}

int ledger_load(struct ledger *ledger, int store_fd)
{
	_cleanup_(buffer_done) struct buffer text = {};
	_cleanup_json_ struct json_object *object = NULL;
	int r = file_read(store_fd, path_of(ledger).text, LEDGER_MAX_BYTES, &text);
	struct json_object *cursors;

	if (r < 0)
		return r == -EFBIG ? -EBADMSG : r;
	r = json_parse(text.data, text.size, &object);
	if (r < 0)
		return r;
	cursors = json_get(object, "cursors", json_type_array);
	for (size_t i = 0; r == 0 && i < json_length(cursors); i++)
		r = load_cursor(ledger, json_object_array_get_idx(cursors, i));

	get_text(object, "type", ledger->type);
	get_text(object, "url", ledger->url);
	get_text(object, "sessions", ledger->sessions);
	for (size_t i = 0; i < EXPORT_N_COUNTS; i++)
		ledger->counts[i] = json_get_u64(object, count_names[i]);
	ledger->last_success_ns = json_get_u64(object, "last_success_ns");
	ledger->is_failing = json_get_bool(object, "failing");
	ledger->last_error_ns = json_get_u64(object, "last_error_ns");
	get_text(object, "last_error", ledger->last_error.message);
	get_text(object, "remedy", ledger->last_error.remedy);
	return cursors ? r : -EBADMSG;
}

int ledger_copy(const struct ledger *ledger, struct ledger *ret)
{
	struct export_cursor *cursors = calloc(ledger->n_cursors + 1, sizeof(*cursors));

	if (!cursors)
		return -ENOMEM;
	for (size_t i = 0; i < ledger->n_cursors; i++)
		cursors[i] = ledger->cursors[i];
	*ret = *ledger;
	ret->cursors = cursors;
	ret->cursors_capacity = ledger->n_cursors + 1;
	return 0;
}

void ledger_done(struct ledger *ledger)
{
	free(take_ptr(ledger->cursors));
	ledger->n_cursors = ledger->cursors_capacity = 0;
}
