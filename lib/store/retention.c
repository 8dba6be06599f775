/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/retention.h"

#include <sys/statvfs.h>
#include <utlist.h>

#include "base/clock.h"
#include "store/pins.h"
#include "store/recovery.h"
#include "store/segment_audit.h"
#include "store/segment_state.h"
#include "store/symbol_usage.h"

#define CHORES_INTERVAL_NS ((int64_t)NS_PER_HOUR)
/* Reading this many takes some tens of milliseconds. */
#define FEW_SEGMENTS 256

struct retention {
	struct retention_limits limits;
	struct store_claim claim;
	struct store_clock clock;
	struct segment_index index;
	struct symbol_usage symbols;
	bool is_clock_saved;
	bool wants_collection; /* from the first removal on, symbols are collected in each pass */
	int64_t chores_at_ns; /* by the store's clock */
	struct retention_report report; /* only what cannot be read off the index */
};

int retention_new(const char *store, const struct retention_limits *limits, struct retention **ret,
		  struct error *err)
{
	_cleanup_(retention_freep) struct retention *r = calloc(1, sizeof(*r));
	struct clock_reading now = clock_reading_take();
	int result;

	if (!r)
		return error_oom(err);
	r->limits = *limits;
	segment_index_init(&r->index, &r->claim, &r->clock);
	result = store_claim_init(&r->claim, store, err) ?:
			 symbol_usage_init(&r->symbols, &r->index, err);
	if (result < 0)
		return result;
	if (store_clock_load(&r->clock, r->claim.fd, &now, limits->max_age_ns / 2))
		r->report.n_clock_steps++;
	r->chores_at_ns = store_clock_now_ns(&r->clock) + CHORES_INTERVAL_NS;
	*ret = take_ptr(r);
	return 0;
}

void retention_free(struct retention *r)
{
	if (!r)
		return;
	symbol_usage_done(&r->symbols);
	segment_index_done(&r->index);
	store_claim_done(&r->claim);
	free(r);
}

const char *retention_store_path(const struct retention *r)
{
	return r->claim.path;
}

void retention_set_limits(struct retention *r, const struct retention_limits *limits)
{
	r->limits = *limits;
}

static void keep_time(struct retention *r)
{
	struct clock_reading now = clock_reading_take();

	if (store_clock_advance(&r->clock, &now)) {
		r->report.n_clock_steps++;
		r->is_clock_saved = false;
	}
	if (store_clock_now_ns(&r->clock) >= r->chores_at_ns) {
		r->chores_at_ns = store_clock_now_ns(&r->clock) + CHORES_INTERVAL_NS;
		r->wants_collection = true;
		r->is_clock_saved = false;
	}
	if (!r->is_clock_saved)
		r->is_clock_saved = store_clock_save(&r->clock, r->claim.fd) == 0;
}

/* A failure here stops nothing: making room may be just what the seal needs. */
static void seal_if_abandoned(struct retention *r, struct indexed_session *session,
			      struct indexed_segment *segment, struct error *err)
{
	struct error failure;
	int result =
		recovery_seal(r->claim.fd, indexed_segment_path(session, segment).text, &failure);

	segment->is_abandoned = result != -EAGAIN;
	r->report.n_recovered += result > 0;
	if (result == -EMEDIUMTYPE)
		segment_index_set_state(session, segment, SEGMENT_FOREIGN);
	else if (result < 0 && result != -EAGAIN && result != -ENOENT)
		*err = failure;
	r->index.is_stale |= segment_index_refresh(&r->index, session, segment) < 0;
}

static void visit_open_segments(struct retention *r, struct indexed_session *session,
				struct error *err)
{
	struct indexed_segment *segment = indexed_session_last(session), *before;

	for (size_t n_open = session->counts[SEGMENT_OPEN]; segment && n_open > 0;
	     segment = before) {
		before = indexed_segment_before(session, segment);
		if (segment->state == SEGMENT_OPEN) {
			seal_if_abandoned(r, session, segment, err);
			n_open--;
		}
	}
}

/* It may leave a failure in err, and still succeed. */
static int catch_up(struct retention *r, struct error *err)
{
	struct indexed_session *session;
	int result = store_claim_renew(&r->claim, err);

	if (result < 0)
		return result;
	if (result > 0) {
		r->index.is_stale = r->index.lost_counted = true;
		r->is_clock_saved = false;
	}
	keep_time(r);
	result = segment_index_update(&r->index);
	if (result < 0)
		return error_set(err, result, "cannot list the store %s", r->claim.path);
	DL_FOREACH(r->index.sessions, session)
		visit_open_segments(r, session, err);
	r->wants_collection |= r->index.lost_counted;
	return 0;
}

static int remove_segment(struct retention *r, struct indexed_session *session,
			  struct indexed_segment *segment, enum removal_reason reason,
			  struct error *err)
{
	struct segment_path path = indexed_segment_path(session, segment);
	_cleanup_close_ int fd =
		openat(r->claim.fd, path.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	int result = fd < 0 ? negative_errno() : segment_audit_is_foreign(fd) ? -EPERM : 0;

	if (result == 0 && unlinkat(r->claim.fd, path.text, 0) < 0)
		result = negative_errno();
	if (result == -EPERM || result == -EACCES) {
		segment_index_set_state(session, segment, SEGMENT_FOREIGN);
		return 0;
	}
	if (result == -ENOENT)
		return segment_index_refresh(&r->index, session, segment);
	if (result < 0)
		return error_set(err, result, "cannot remove %s/%s", r->claim.path, path.text);
	symbol_usage_release(&r->symbols, segment, fd);
	segment_index_forget(session, segment);
	r->report.n_removed[reason]++;
	r->wants_collection = true;
	return 0;
}

static struct indexed_segment *first_removable(const struct indexed_session *session)
{
	struct indexed_segment *segment;

	DL_FOREACH(session->segments, segment)
		if (segment->state == SEGMENT_SEALED ||
		    (segment->state == SEGMENT_OPEN && segment->is_abandoned))
			break;
	return segment;
}

static int remove_old(struct retention *r, struct indexed_session *session, struct error *err)
{
	int64_t now_ns = store_clock_now_ns(&r->clock);
	struct indexed_segment *segment;
	int result = 0;

	while (result == 0 && (segment = first_removable(session)) &&
	       (uint64_t)(now_ns - segment->ended_ns) > r->limits.max_age_ns) {
		result = remove_segment(r, session, segment, REMOVED_FOR_AGE, err);
		if (!session->segments)
			unlinkat(r->claim.fd, segment_path_make(session->name.text, "").text,
				 AT_REMOVEDIR);
	}
	return result;
}

static uint64_t unpinned_bytes(const struct retention *r)
{
	return segment_index_bytes(&r->index, SEGMENT_OPEN) +
	       segment_index_bytes(&r->index, SEGMENT_SEALED);
}

static uint64_t size_bytes(const struct retention *r)
{
	return unpinned_bytes(r) + r->symbols.size_bytes;
}

static uint64_t weight_bytes(const struct indexed_session *session)
{
	return session->bytes[SEGMENT_OPEN] + session->bytes[SEGMENT_SEALED] +
	       session->symbol_bytes;
}

/* The session that takes the most room pays. Returns 1, or 0 if nothing is left to remove. */
static int remove_from_heaviest(struct retention *r, enum removal_reason reason, struct error *err)
{
	struct indexed_session *session, *heaviest = NULL;
	int result = symbol_usage_charge(&r->symbols, err);

	if (result < 0)
		return result;
	DL_FOREACH(r->index.sessions, session)
		if ((!heaviest || weight_bytes(session) > weight_bytes(heaviest)) &&
		    first_removable(session))
			heaviest = session;
	if (!heaviest)
		return 0;
	result = remove_segment(r, heaviest, first_removable(heaviest), reason, err);
	if (result == 0)
		symbol_usage_collect(&r->symbols, err);
	return result ?: 1;
}

/*
 * The heaviest session may have only its live segment left. It pays for that once it is sealed, and
 * the others need not meanwhile.
 */
static uint64_t heaviest_open_bytes(const struct retention *r)
{
	const struct indexed_session *session;
	uint64_t bytes = 0, heaviest_bytes = 0;

	DL_FOREACH(r->index.sessions, session) {
		if (weight_bytes(session) > heaviest_bytes) {
			heaviest_bytes = weight_bytes(session);
			bytes = first_removable(session) ? 0 : session->bytes[SEGMENT_OPEN];
		}
	}
	return bytes;
}

static int shrink_to(struct retention *r, uint64_t goal_bytes, uint64_t reserve_bytes,
		     enum removal_reason reason, struct error *err)
{
	int result = 1;

	if (size_bytes(r) > goal_bytes)
		symbol_usage_collect(&r->symbols, err);
	while (result > 0 && size_bytes(r) - heaviest_open_bytes(r) > goal_bytes &&
	       unpinned_bytes(r) > reserve_bytes)
		result = remove_from_heaviest(r, reason, err);
	return MIN(result, 0);
}

/* If something else is filling the disk, the latest history is what will tell what that was. */
static int keep_disk_free(struct retention *r, struct error *err)
{
	uint64_t before_bytes = size_bytes(r), lack_bytes, reserve_bytes;
	struct statvfs disk;
	int result;

	if (fstatvfs(r->claim.fd, &disk) < 0)
		return error_errno(err, "cannot tell the free space of %s", r->claim.path);
	r->report.free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
	if (r->report.free_bytes >= r->limits.min_free_bytes || disk.f_blocks == 0)
		return 0;
	lack_bytes = r->limits.min_free_bytes - r->report.free_bytes;
	reserve_bytes = MIN(r->limits.max_size_bytes, (uint64_t)disk.f_blocks * disk.f_frsize) / 16;
	result = shrink_to(r, before_bytes - MIN(lack_bytes, before_bytes), reserve_bytes,
			   REMOVED_FOR_FREE_DISK, err);
	r->report.free_bytes += before_bytes - MIN(size_bytes(r), before_bytes);
	return result;
}

static int trim_pins(struct retention *r, struct error *err)
{
	int result = pins_trim(&r->index, r->limits.max_pinned_bytes, err);

	r->report.n_displaced += MAX(result, 0);
	return MIN(result, 0);
}

int retention_enforce(struct retention *r, struct error *err)
{
	uint64_t max_bytes = r->limits.max_size_bytes;
	struct indexed_session *session;

	*err = (struct error){};
	if (catch_up(r, err) < 0)
		return err->code;
	symbol_usage_update(&r->symbols, err);
	trim_pins(r, err);
	DL_FOREACH(r->index.sessions, session)
		remove_old(r, session, err);
	if (r->wants_collection || segment_index_count(&r->index, SEGMENT_SEALED) <= FEW_SEGMENTS)
		symbol_usage_collect(&r->symbols, err);
	shrink_to(r, max_bytes - max_bytes / RETENTION_HEADROOM_DIVISOR, 0, REMOVED_FOR_SIZE, err);
	keep_disk_free(r, err);
	return err->code;
}

int retention_pin(struct retention *r, const struct pin_request *request, struct pin_result *ret,
		  struct error *err)
{
	int result = catch_up(r, err);

	if (result == 0)
		result = pins_add(&r->index, request, r->limits.max_pinned_bytes, ret, err);
	return result ?: trim_pins(r, err);
}

int retention_release(struct retention *r, const char *session, struct pin_result *ret,
		      struct error *err)
{
	return catch_up(r, err) ?: pins_release(&r->index, session, ret, err);
}

struct retention_report retention_report(const struct retention *r)
{
	struct retention_report report = r->report;
	const struct indexed_session *session;

	report.segment_bytes = unpinned_bytes(r);
	report.pinned_bytes = segment_index_bytes(&r->index, SEGMENT_PINNED);
	report.symbol_bytes = r->symbols.size_bytes;
	report.n_pinned = segment_index_count(&r->index, SEGMENT_PINNED);
	report.n_segments = report.n_pinned + segment_index_count(&r->index, SEGMENT_SEALED) +
			    segment_index_count(&r->index, SEGMENT_OPEN);
	DL_FOREACH(r->index.sessions, session) {
		const struct indexed_segment *last = indexed_session_last(session);
		uint64_t end_ns;

		if (!last)
			continue;
		end_ns = last->ended_ns + r->clock.eras[0].wall_offset_ns;
		report.start_ns = MIN(report.start_ns ?: UINT64_MAX, session->segments->start_ns);
		report.end_ns = MAX(report.end_ns, end_ns);
	}
	return report;
}
