/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "courier.h"

#include <poll.h>
#include <sys/utsname.h>

#include "backoff.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/thread.h"
#include "export/status.h"
#include "log.h"
#include "store_watch.h"
#include "verdict.h"

/* Of one complaint after another. Status always has the latest. */
#define LOG_INTERVAL_NS (10 * NS_PER_MIN)
#define MAX_READ_ERRORS 10

struct courier {
	const struct section *section;
	const char *store;
	int stop_fd, watch_fd;
	pthread_t thread;
	bool has_thread;
	struct http_client *http;
	void *state; /* the type's */
	struct utsname system;
	struct backoff backoff;
	uint64_t quiet_until_ns; /* CLOCK_MONOTONIC */
	unsigned n_read_errors; /* in a row */
	bool is_unsaved; /* the last try to write the ledger failed */

	pthread_mutex_t lock; /* held by the courier to change the ledger, by others to read it */
	struct ledger ledger;
};

DEFINE_CLEANUP(struct courier *, courier_free)

const struct section *courier_section(const struct courier *courier)
{
	return courier->section;
}

const char *courier_store(const struct courier *courier)
{
	return courier->store;
}

const char *courier_host(const struct courier *courier)
{
	return section_text(courier->section, "host") ?: courier->system.nodename;
}

bool courier_pause(const struct courier *courier, uint64_t ns)
{
	struct pollfd stop = { courier->stop_fd, POLLIN, 0 };
	struct timespec timeout = timespec_from_ns(ns);

	return TEMP_FAILURE_RETRY(ppoll(&stop, 1, &timeout, NULL)) == 0;
}

void courier_count(struct courier *courier, enum export_count count, uint64_t amount)
{
	LOCK_SCOPE(&courier->lock);
	courier->ledger.counts[count] += amount;
}

static void note_error(struct courier *courier, const struct error *err, bool is_failing)
{
	uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns >= courier->quiet_until_ns || (is_failing && !courier->ledger.is_failing)) {
		log_failure(courier->section->name, err);
		courier->quiet_until_ns = now_ns + LOG_INTERVAL_NS;
	}
	LOCK_SCOPE(&courier->lock);
	courier->ledger.last_error = *err;
	courier->ledger.last_error_ns = clock_now_ns(CLOCK_REALTIME);
	courier->ledger.is_failing = is_failing;
}

/* Delivery goes on while the disk is full or broken: that is when a copy elsewhere matters most. */
static void save(struct courier *courier)
{
	_cleanup_close_ int store_fd = store_open(courier->store, NULL);
	int r = store_fd < 0 ? store_fd : ledger_save(&courier->ledger, store_fd);
	struct error err;

	if (r < 0 && !courier->is_unsaved) {
		error_set(&err, r, "cannot save its cursor in %s/" STORE_EXPORT, courier->store);
		error_remedy(&err, "until it can, a restart sends some data twice");
		courier->quiet_until_ns = 0;
		note_error(courier, &err, courier->ledger.is_failing);
	}
	courier->is_unsaved = r < 0;
}

static bool fail_and_pause(struct courier *courier, const struct error *err, uint64_t asked_ns)
{
	note_error(courier, err, true);
	save(courier);
	return courier_pause(courier, backoff_next_ns(&courier->backoff, asked_ns));
}

static void note_success(struct courier *courier, uint64_t bytes)
{
	if (courier->ledger.is_failing)
		log_message(LOG_NOTICE, courier->section->name, "delivering again");
	backoff_reset(&courier->backoff);
	LOCK_SCOPE(&courier->lock);
	courier->ledger.counts[EXPORT_SENT_REQUESTS]++;
	courier->ledger.counts[EXPORT_SENT_BYTES] += bytes;
	courier->ledger.last_success_ns = clock_now_ns(CLOCK_REALTIME);
	courier->ledger.is_failing = false;
}

void courier_note_refusal(struct courier *courier, const char *reason)
{
	_cleanup_free_ char *text = http_excerpt(courier->http, reason);
	struct error err;

	error_say(&err, -EREMOTEIO, "refused for good: %s", text ?: "");
	courier_count(courier, EXPORT_REFUSED_REQUESTS, 1);
	note_error(courier, &err, false);
}

static int attempt(struct courier *courier, const struct http_request *request,
		   struct http_response *response, struct error *err)
{
	const struct destination_type *type = courier->section->type;
	int r = http_perform(courier->http, request, response, err);
	enum verdict verdict;

	if (r < 0)
		return r == -ECANCELED ? r : VERDICT_RETRY;
	http_describe(courier->http, response, err);
	verdict = verdict_of(response, err);
	return type->judge ? type->judge(response, verdict) : verdict;
}

int courier_send(struct courier *courier, const struct http_request *request,
		 struct http_response *response)
{
	bool carries_data = request->body_size > 0;
	bool go_on = courier_pause(courier, backoff_take_debt_ns(&courier->backoff));
	struct error err;
	int verdict = VERDICT_RETRY;

	while (go_on && (verdict = attempt(courier, request, response, &err)) == VERDICT_RETRY) {
		courier_count(courier, EXPORT_FAILED_REQUESTS, 1);
		go_on = fail_and_pause(courier, &err, response->retry_after_ns);
	}
	/* A broken receiver must not be handed the whole backlog to refuse. */
	if (verdict == VERDICT_BROKEN) {
		backoff_add_debt(&courier->backoff, response->retry_after_ns);
		verdict = VERDICT_REFUSED;
	}
	if (verdict == VERDICT_ACCEPTED && carries_data)
		note_success(courier, request->body_size);
	if (verdict == VERDICT_REFUSED && carries_data)
		courier_note_refusal(courier, err.message);
	return go_on ? verdict : -ECANCELED;
}

static int move_cursor(struct courier *courier, const struct unsent_segment *segment,
		       uint64_t position)
{
	LOCK_SCOPE(&courier->lock);
	return ledger_set_cursor(
		&courier->ledger,
		&(struct export_cursor){ segment->session, segment->name, position });
}

void courier_advance(struct courier *courier, const struct parcel *parcel, uint64_t position)
{
	move_cursor(courier, parcel->segment, position); /* begin_parcel() has made room */
	save(courier);
}

/* Puts the cursor on the segment, and counts those that retention took from before it. */
static int begin_parcel(struct courier *courier, struct parcel *parcel)
{
	const struct unsent_segment *segment = parcel->segment;
	const struct export_cursor *cursor = ledger_cursor(&courier->ledger, segment->session.text);
	uint64_t n_expired = 0;

	if (cursor && text_equal(cursor->segment.text, segment->name.text)) {
		parcel->position = cursor->position;
		return 0;
	}
	if (cursor && segment->name.number > cursor->segment.number)
		n_expired = segment->name.number - cursor->segment.number - 1;
	n_expired += cursor && cursor->position != CURSOR_AT_END;
	courier_count(courier, EXPORT_EXPIRED_SEGMENTS, n_expired);
	return move_cursor(courier, segment, 0);
}

static int deliver(struct courier *courier, const struct unsent_segment *segment, struct error *err)
{
	char path[PATH_MAX + sizeof(struct segment_path)];
	struct parcel parcel = { .segment = segment, .path = path };
	int r;

	snprintf(path, sizeof(path), "%s/%s", courier->store,
		 segment_path_make(segment->session.text, segment->name.text).text);
	if (begin_parcel(courier, &parcel) < 0)
		return error_oom(err);
	parcel.fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	r = parcel.fd < 0 ? error_errno(err, "cannot open %s", path) :
			    courier->section->type->deliver(courier->state, &parcel, err);
	closep(&parcel.fd);

	/* A read error may pass. One that stays must not hold up all that follows. */
	courier->n_read_errors = r == -EIO ? courier->n_read_errors + 1 : 0;
	if (r == -EBADMSG || courier->n_read_errors > MAX_READ_ERRORS)
		note_error(courier, err, false);
	else if (r < 0 && r != -ENOENT)
		return r;
	courier_count(courier,
		      r == 0	   ? EXPORT_SENT_SEGMENTS :
		      r == -ENOENT ? EXPORT_EXPIRED_SEGMENTS :
				     EXPORT_DAMAGED_SEGMENTS,
		      1);
	courier->n_read_errors = 0;
	courier_advance(courier, &parcel, CURSOR_AT_END);
	return 0;
}

static void drop_stale_cursors(struct courier *courier, int store_fd)
{
	LOCK_SCOPE(&courier->lock);
	ledger_drop_stale_cursors(&courier->ledger, store_fd);
}

static int list_unsent(struct courier *courier, struct unsent *unsent, struct error *err)
{
	_cleanup_close_ int store_fd = store_open(courier->store, err);
	int r;

	if (store_fd < 0)
		return store_fd;
	store_watch_renew(courier->watch_fd, courier->store, store_fd);
	drop_stale_cursors(courier, store_fd);
	r = unsent_list(unsent, &courier->ledger, store_fd);
	return r < 0 ? error_set(err, r, "cannot list the store %s", courier->store) : 0;
}

static int make_round(struct courier *courier, struct error *err)
{
	_cleanup_(unsent_done) struct unsent unsent = {};
	int r = list_unsent(courier, &unsent, err);

	uname(&courier->system);
	for (size_t i = 0; r == 0 && i < unsent.count; i++)
		r = courier_pause(courier, 0) ? deliver(courier, &unsent.segments[i], err) :
						-ECANCELED;
	if (r == 0 && courier->section->type->tend)
		r = courier->section->type->tend(courier->state, err);
	return r;
}

static void note_caught_up(struct courier *courier)
{
	LOCK_SCOPE(&courier->lock);
	courier->ledger.is_failing = false;
}

static void *run(void *context)
{
	struct courier *courier = context;

	while (courier_pause(courier, 0)) {
		struct error err;
		int r = make_round(courier, &err);

		if (r < 0 && r != -ECANCELED) {
			fail_and_pause(courier, &err, 0);
		} else if (r == 0) {
			if (courier->ledger.is_failing || courier->is_unsaved) {
				note_caught_up(courier);
				save(courier);
			}
			store_watch_wait(courier->watch_fd, courier->stop_fd);
		}
	}
	if (courier->is_unsaved)
		save(courier);
	return NULL;
}

/* Passes over what a new destination's receiver would not take, or its operator does not want. */
static int skip_history(struct courier *courier, struct error *err)
{
	_cleanup_(unsent_done) struct unsent unsent = {};
	const char *typed = section_text(courier->section, "backfill");
	uint64_t reach_ns = courier->section->type->backfill_ns ?: UINT64_MAX;
	uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
	int r = list_unsent(courier, &unsent, err);

	if (typed && parse_duration(typed, &reach_ns) < 0)
		reach_ns = UINT64_MAX;
	for (size_t i = 0; r == 0 && i < unsent.count; i++)
		if (unsent.segments[i].turn_ns < now_ns - MIN(reach_ns, now_ns) &&
		    move_cursor(courier, &unsent.segments[i], CURSOR_AT_END) < 0)
			r = error_oom(err);
	return r;
}

static int open_ledger(struct courier *courier, struct error *err)
{
	_cleanup_close_ int store_fd = store_open(courier->store, err);
	const struct section *section = courier->section;
	struct ledger *ledger = &courier->ledger;
	int r;

	if (store_fd < 0)
		return store_fd;
	memcpy(ledger->name, section->name, sizeof(ledger->name));
	r = ledger_load(ledger, store_fd);
	if (r == -EBADMSG) {
		error_say(err, r, "its cursor was damaged, so it starts over");
		note_error(courier, err, false);
	} else if (r < 0 && r != -ENOENT) {
		return error_set(err, r, "cannot read %s/" STORE_EXPORT "/%s.json", courier->store,
				 section->name);
	}
	snprintf(ledger->type, sizeof(ledger->type), "%s", section->type->name);
	snprintf(ledger->url, sizeof(ledger->url), "%s", section_text(section, "url"));
	snprintf(ledger->sessions, sizeof(ledger->sessions), "%s",
		 section_text(section, "sessions"));
	r = r < 0 ? skip_history(courier, err) : 0;
	if (r == 0)
		save(courier);
	return r;
}

int courier_start(const struct section *section, const char *store, int stop_fd,
		  struct courier **ret, struct error *err)
{
	_cleanup_(courier_freep) struct courier *courier = malloc(sizeof(*courier));
	int r;

	if (!courier)
		return error_oom(err);
	*courier = (struct courier){
		.section = section,
		.store = store,
		.stop_fd = stop_fd,
		.watch_fd = store_watch_open(),
		.backoff.min_ns = section_duration_ns(section, "min-backoff"),
		.backoff.max_ns = section_duration_ns(section, "max-backoff"),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	uname(&courier->system);
	r = open_ledger(courier, err);
	r = r ?: http_client_new(section, stop_fd, &courier->http, err);
	r = r ?: section->type->open(courier, &courier->state, err);
	if (r < 0)
		return r;
	r = thread_start("pk-courier", run, courier, &courier->thread);
	if (r < 0)
		return error_set(err, r, "cannot start a thread");
	courier->has_thread = true;
	*ret = take_ptr(courier);
	return 0;
}

void courier_free(struct courier *courier)
{
	if (!courier)
		return;
	if (courier->has_thread)
		pthread_join(courier->thread, NULL);
	if (courier->state)
		courier->section->type->close(courier->state);
	http_client_free(courier->http);
	ledger_done(&courier->ledger);
	closep(&courier->watch_fd);
	free(courier);
}

static int copy_ledger(struct courier *courier, struct ledger *ret)
{
	LOCK_SCOPE(&courier->lock);
	return ledger_copy(&courier->ledger, ret);
}

struct json_object *courier_describe(struct courier *courier)
{
	_cleanup_close_ int store_fd = store_open(courier->store, NULL);
	_cleanup_(ledger_done) struct ledger ledger = {};

	return copy_ledger(courier, &ledger) < 0 ? NULL : export_status_of(&ledger, store_fd);
}
