/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "keeper.h"

#include <inttypes.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "log.h"
#include "manager.h"
#include "session.h"
#include "timer.h"

#define PASS_INTERVAL_MIN_NS (10 * NS_PER_SEC)
/* Longer than the usual segment, so that its seal is what prompts each pass. */
#define PASS_INTERVAL_MAX_NS (90 * NS_PER_SEC)
/* Lets a seal that is about to come prompt the pass instead of the timer. */
#define PASS_SLACK_NS NS_PER_SEC
#define EXIT_PATIENCE_NS (2 * NS_PER_SEC)

/* All sessions together. */
struct writing {
	uint64_t bytes;
	unsigned n_recordings, n_failing, n_stopping;
};

struct keeper {
	struct manager *manager;
	struct retention *retention; /* the queue's thread's */
	struct work_queue *queue;
	sd_event_source *queue_source;
	struct timer timer;

	struct keeper_errand pass;
	bool is_passing, is_pass_due, has_news;
	unsigned n_holds;
	uint64_t passed_ns; /* CLOCK_MONOTONIC */
	struct writing writing; /* when the latest pass began */
	struct retention_report report;
	uint64_t reported_ns; /* since the epoch */
	struct error failure; /* of the latest pass */
};

DEFINE_CLEANUP(struct keeper *, keeper_free)

static struct retention_limits configured_limits(const struct manager *manager)
{
	const struct daemon_limits *limits = &manager->config.limits;

	return (struct retention_limits){
		.max_size_bytes = limits->max_size_bytes,
		.max_age_ns = limits->max_age_ns,
		.min_free_bytes = limits->min_free_bytes,
		.max_pinned_bytes = limits->max_pinned_bytes,
	};
}

static struct writing survey_writing(const struct manager *manager)
{
	struct writing writing = {};
	struct recording_status status;
	struct session *session;

	DL_FOREACH(manager->sessions, session) {
		writing.n_stopping += session->stopping;
		if (!session->recording)
			continue;
		recording_status(session->recording, &status);
		writing.bytes += status.disk.written_bytes;
		writing.n_recordings++;
		writing.n_failing += status.disk.error.code != 0;
	}
	return writing;
}

static void log_changes(const struct retention_report *old, const struct retention_report *new)
{
	if (new->n_recovered > old->n_recovered)
		log_message(LOG_NOTICE, NULL, "segments left open and now sealed: %" PRIu64,
			    new->n_recovered - old->n_recovered);
	if (new->n_displaced > old->n_displaced)
		log_message(LOG_NOTICE, NULL, "oldest pins released for max-pinned: %" PRIu64,
			    new->n_displaced - old->n_displaced);
	if (new->n_clock_steps > old->n_clock_steps)
		log_message(LOG_NOTICE, NULL,
			    "the wall clock has stepped; segments keep their age");
	if (new->n_removed[REMOVED_FOR_FREE_DISK] && !old->n_removed[REMOVED_FOR_FREE_DISK])
		log_message(LOG_WARNING, NULL, "the disk has less than min-free: removing history");
}

static void run_errand(struct work *work)
{
	struct keeper_errand *errand = container_of(work, struct keeper_errand, work);

	retention_set_limits(errand->retention, &errand->limits);
	errand->err.code = errand->run(errand, errand->retention, &errand->err);
	errand->report = retention_report(errand->retention);
}

static void finish_errand(struct work *work)
{
	struct keeper_errand *errand = container_of(work, struct keeper_errand, work);
	struct keeper *keeper = errand->keeper;

	log_changes(&keeper->report, &errand->report);
	keeper->report = errand->report;
	keeper->reported_ns = clock_now_ns(CLOCK_REALTIME);
	if (errand != &keeper->pass) {
		keeper->n_holds--;
		keeper->is_pass_due = true;
	}
	errand->done(errand, errand->err.code ? &errand->err : NULL);
}

/* The keeper is freed only once its queue is empty, so no errand is ever discarded. */
void keeper_submit(struct keeper *keeper, struct keeper_errand *errand)
{
	errand->work = (struct work){ .run = run_errand, .done = finish_errand };
	errand->keeper = keeper;
	errand->retention = keeper->retention;
	errand->limits = configured_limits(keeper->manager);
	work_queue_submit(keeper->queue, &errand->work);
}

void keeper_hold(struct keeper *keeper)
{
	keeper->n_holds++;
}

bool keeper_has_errands(const struct keeper *keeper)
{
	return keeper->n_holds > 0;
}

/* Short while the daemon is young, when the size that status shows is soonest out of date. */
static uint64_t pass_interval_ns(const struct keeper *keeper)
{
	uint64_t up_ns = keeper->passed_ns - keeper->manager->started_ns;

	return CLAMP(MIN(up_ns, keeper->manager->config.limits.max_age_ns / 16),
		     PASS_INTERVAL_MIN_NS, PASS_INTERVAL_MAX_NS);
}

void keeper_run_now(struct keeper *keeper)
{
	keeper->is_pass_due = true;
	if (keeper->is_passing || keeper->n_holds > 0 || keeper->manager->stopping)
		return;
	keeper->is_passing = true;
	keeper->is_pass_due = keeper->has_news = false;
	keeper->passed_ns = clock_now_ns(CLOCK_MONOTONIC);
	keeper->writing = survey_writing(keeper->manager);
	keeper_submit(keeper, &keeper->pass);
	timer_once(&keeper->timer, pass_interval_ns(keeper) + PASS_SLACK_NS);
}

static bool is_urgent(const struct keeper *keeper)
{
	const struct daemon_limits *limits = &keeper->manager->config.limits;
	uint64_t room_bytes = MIN(limits->max_size_bytes / RETENTION_HEADROOM_DIVISOR,
				  limits->min_free_bytes / 4 ?: UINT64_MAX);
	struct writing now = survey_writing(keeper->manager);

	return now.bytes - keeper->writing.bytes >= room_bytes || now.n_stopping > 0 ||
	       now.n_recordings != keeper->writing.n_recordings ||
	       now.n_failing != keeper->writing.n_failing;
}

void keeper_hear(struct keeper *keeper)
{
	uint64_t waited_ns = clock_now_ns(CLOCK_MONOTONIC) - keeper->passed_ns;

	keeper->has_news = true;
	if (waited_ns >= MAX(pass_interval_ns(keeper) / 2, PASS_INTERVAL_MIN_NS) ||
	    is_urgent(keeper))
		keeper_run_now(keeper);
}

static int run_pass(_unused_ struct keeper_errand *pass, struct retention *retention,
		    struct error *err)
{
	return retention_enforce(retention, err);
}

static void finish_pass(struct keeper_errand *pass, const struct error *err)
{
	struct keeper *keeper = pass->keeper;
	bool is_displaced = err && err->code == STORE_TAKEN;

	keeper->is_passing = false;
	if (err && !is_displaced && !text_equal(err->message, keeper->failure.message))
		log_failure(NULL, err);
	keeper->failure = pass->err;
	if (is_displaced)
		manager_fail(keeper->manager, err);
}

static int on_errands_done(_unused_ sd_event_source *source, _unused_ int fd,
			   _unused_ uint32_t events, void *userdata)
{
	struct keeper *keeper = userdata;

	work_queue_collect(keeper->queue);
	if (keeper->is_pass_due)
		keeper_run_now(keeper);
	return 0;
}

static void on_timer(void *keeper)
{
	keeper_run_now(keeper);
}

int keeper_new(struct manager *manager, const char *store, struct keeper **ret, struct error *err)
{
	_cleanup_(keeper_freep) struct keeper *keeper = calloc(1, sizeof(*keeper));
	struct retention_limits limits = configured_limits(manager);
	int r = keeper ? retention_new(store, &limits, &keeper->retention, err) : error_oom(err);

	if (r < 0)
		return r;
	keeper->manager = manager;
	keeper->pass = (struct keeper_errand){ .run = run_pass, .done = finish_pass };
	snprintf(manager->store, sizeof(manager->store), "%s",
		 retention_store_path(keeper->retention));
	snprintf(manager->symbols, sizeof(manager->symbols), "%s/" STORE_SYMBOLS, manager->store);

	r = work_queue_new("pk-store", 1, &keeper->queue);
	if (r >= 0)
		r = sd_event_add_io(manager->loop, &keeper->queue_source,
				    work_queue_fd(keeper->queue), EPOLLIN, on_errands_done, keeper);
	if (r >= 0)
		r = timer_init(&keeper->timer, manager->loop, on_timer, keeper);
	if (r < 0)
		return error_set(err, r, "cannot set up retention");
	timer_once(&keeper->timer, 0);
	*ret = take_ptr(keeper);
	return 0;
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	/* A pass may be cut short anywhere, so one that waits for the disk is left to the exit. */
	if (keeper->queue && !work_queue_settle(keeper->queue, EXIT_PATIENCE_NS))
		return;
	sd_event_source_disable_unref(keeper->queue_source);
	timer_done(&keeper->timer);
	work_queue_free(keeper->queue);
	retention_free(keeper->retention);
	free(keeper);
}

static void describe_limit(struct json_object *out, const char *key, uint64_t limit)
{
	json_set(out, key, limit == LIMIT_OFF ? NULL : json_object_new_uint64(limit));
}

struct json_object *keeper_describe(struct keeper *keeper)
{
	const struct daemon_limits *limits = &keeper->manager->config.limits;
	const struct retention_report *report = &keeper->report;
	struct json_object *out = json_object_new_object();

	json_set_u64(out, "measured_ns", keeper->reported_ns);
	json_set_u64(out, "bytes",
		     report->segment_bytes + report->pinned_bytes + report->symbol_bytes);
	json_set_u64(out, "symbol_bytes", report->symbol_bytes);
	json_set_u64(out, "pinned_bytes", report->pinned_bytes);
	json_set_u64(out, "free_bytes", report->free_bytes);
	json_set_u64(out, "segments", report->n_segments);
	json_set_u64(out, "pinned_segments", report->n_pinned);
	json_set_u64(out, "start_ns", report->start_ns);
	json_set_u64(out, "end_ns", report->end_ns);
	describe_limit(out, "max_size_bytes", limits->max_size_bytes);
	describe_limit(out, "max_age_ns", limits->max_age_ns);
	describe_limit(out, "min_free_bytes", limits->min_free_bytes);
	describe_limit(out, "max_pinned_bytes", limits->max_pinned_bytes);
	json_set_u64(out, "removed_for_age", report->n_removed[REMOVED_FOR_AGE]);
	json_set_u64(out, "removed_for_size", report->n_removed[REMOVED_FOR_SIZE]);
	json_set_u64(out, "removed_for_free_disk", report->n_removed[REMOVED_FOR_FREE_DISK]);
	json_set_u64(out, "displaced_pins", report->n_displaced);
	json_set_u64(out, "clock_steps", report->n_clock_steps);
	json_set_text(out, "error", keeper->failure.code ? keeper->failure.message : NULL);
	/* Somebody is looking: let the next answer be up to date. */
	if (keeper->has_news)
		keeper_run_now(keeper);
	return out;
}
