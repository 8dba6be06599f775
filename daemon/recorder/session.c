/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "session.h"

#include <sys/eventfd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/work_queue.h"
#include "control/server.h"
#include "log.h"
#include "manager.h"

#define FIRST_RETRY_NS (5 * NS_PER_SEC)
#define LONGEST_RETRY_NS NS_PER_MIN
#define STATE_CHECK_INTERVAL_NS (30 * NS_PER_SEC)

struct errand {
	struct work work;
	struct session *session;
	session_sequel *then; /* or NULL */
	void *context;
	struct error err, save_failure;

	/* For a request. */
	enum recording_request request;
	bool forgets;

	/* For a start. */
	struct saved_session wish; /* empty for a retry */
	unsigned generation;
	bool is_on_trial;
	struct recording *started;
};

struct session *session_find(const struct manager *manager, const char *name)
{
	struct session *session;

	DL_FOREACH(manager->sessions, session)
		if (text_equal(session->name, name))
			break;
	return session;
}

static void session_free(struct session *session)
{
	sd_event_source_disable_unref(session->errand_source);
	sd_event_source_disable_unref(session->news_source);
	timer_done(&session->retry_timer);
	work_queue_free(session->errands);
	runner_done(&session->runner);
	recording_options_done(&session->options);
	free(session);
}

DEFINE_CLEANUP(struct session *, session_free)

static void run_start(struct work *work)
{
	struct errand *errand = container_of(work, struct errand, work);
	struct runner *runner = &errand->session->runner;

	if (errand->wish.options)
		runner_replace(runner, &errand->wish);
	errand->err.code = runner_start(runner, &errand->err);
	if (errand->err.code == -ECANCELED)
		runner_forget(runner, NULL);
	errand->started = runner->recording;
	errand->save_failure = runner->save_failure;
}

static void run_request(struct work *work)
{
	struct errand *errand = container_of(work, struct errand, work);
	struct runner *runner = &errand->session->runner;
	int forgotten = errand->forgets ? runner_forget(runner, &errand->err) : 0;

	errand->err.code = runner_request(runner, errand->request, &errand->err) ?: forgotten;
	errand->save_failure = runner->save_failure;
}

static void run_state_check(struct work *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	runner_keep_saved(&errand->session->runner);
	errand->save_failure = errand->session->runner.save_failure;
}

static void follow_news(struct session *session)
{
	struct recording_status status;

	session->manager->listener->has_news(session);
	if (!session->recording)
		return;
	recording_status(session->recording, &status);
	if (status.disk.error.code && status.disk.error.code != session->disk_error)
		log_failure(session->name, &status.disk.error);
	session->disk_error = status.disk.error.code;
	if (status.state == RECORDING_ENDED)
		session_request(session, RECORDING_STOP, NULL);
}

static void on_pressure(void *context)
{
	struct session *session = context;

	session->manager->listener->is_under_pressure(session);
}

static void welcome_recording(struct session *session, struct recording *recording)
{
	struct recording_status status;

	recording_status(recording, &status);
	session->recording = recording;
	session->failure.code = 0;
	triggers_start(&session->triggers, session->manager->loop, &session->options);
	/* A flight recorder's samples cost the daemon nothing. */
	cpu_account_init(&session->cpu, session->options.overwrite ? 0 : status.plan->frequency_hz);
	log_message(LOG_INFO, session->name, "%s %s, call graph %s, through %s",
		    status.state == RECORDING_PAUSED ? "paused, ready for" : "recording",
		    status.plan->events.events[0].name, call_graph_name(status.plan->call_graph),
		    status.disk.io);
	for (size_t i = 0; i < status.plan->n_notes; i++)
		log_message(LOG_WARNING, session->name, "%s", status.plan->notes[i]);
}

static void bear_failure(struct session *session, const struct error *err)
{
	if (!session->failure.code || !text_equal(session->failure.message, err->message))
		log_failure(session->name, err);
	session->failure = *err;
	/* Whoever has the pid later is a stranger. */
	if (err->code == -ESRCH)
		return;
	session->retry_delay_ns =
		CLAMP(2 * session->retry_delay_ns, FIRST_RETRY_NS, LONGEST_RETRY_NS);
	timer_once(&session->retry_timer, session->retry_delay_ns);
}

static void let_lapse(struct session *session, const struct error *reason)
{
	struct manager *manager = session->manager;
	const struct config_session *overridden =
		config_find_session(&manager->config, session->name);

	log_message(LOG_INFO, session->name, "not restored: %s", reason->message);
	session->stopping = true;
	if (overridden)
		session_run_configured(manager, overridden, NULL, NULL);
}

static void finish_start(struct session *session, const struct errand *errand)
{
	session->starting = false;
	if (errand->started)
		welcome_recording(session, errand->started);
	else if (errand->is_on_trial)
		session->stopping = true;
	else if (errand->err.code == -ECANCELED)
		let_lapse(session, &errand->err);
	else
		bear_failure(session, &errand->err);
}

static void finish_errand(struct work *work)
{
	_cleanup_free_ struct errand *errand = container_of(work, struct errand, work);
	struct session *session = errand->session;

	session->save_failure = errand->save_failure;
	/* If it has been overtaken, its recording may be freed already. */
	if (work->run == run_start && errand->generation == session->generation)
		finish_start(session, errand);
	if (errand->then)
		errand->then(session, errand->context, errand->err.code ? &errand->err : NULL);
	follow_news(session);
}

static struct errand *errand_new(struct session *session, void (*run)(struct work *),
				 session_sequel *then, void *context)
{
	struct errand *errand = malloc(sizeof(*errand));

	/* A session outlives its errands, so none is ever discarded. */
	if (errand)
		*errand = (struct errand){
			.work = { .run = run, .done = finish_errand },
			.session = session,
			.then = then,
			.context = context,
		};
	return errand;
}

static int on_errands_done(_unused_ sd_event_source *source, _unused_ int fd,
			   _unused_ uint32_t events, void *userdata)
{
	struct session *session = userdata;
	struct manager *manager = session->manager;

	work_queue_collect(session->errands);
	if (session->stopping && work_queue_pending(session->errands) == 0) {
		log_message(LOG_INFO, session->name, "stopped");
		DL_DELETE(manager->sessions, session);
		session_free(session);
	}
	return 0;
}

static void check_state_if_due(struct session *session)
{
	uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct errand *errand;

	if (now_ns < session->state_checked_ns + STATE_CHECK_INTERVAL_NS)
		return;
	session->state_checked_ns = now_ns;
	errand = errand_new(session, run_state_check, NULL, NULL);
	if (errand)
		work_queue_submit(session->errands, &errand->work);
}

static int on_news(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events,
		   void *userdata)
{
	eventfd_t ignored;

	eventfd_read(fd, &ignored);
	follow_news(userdata);
	check_state_if_due(userdata);
	return 0;
}

static void answer_call(struct session *session, void *call, const struct error *err)
{
	if (!err)
		control_call_reply(call, session_describe(session));
	else if (call)
		control_call_fail(call, err);
	else
		log_failure(session->name, err);
}

/* The recording at hand is about to be freed. */
static void begin_generation(struct session *session, bool starts)
{
	triggers_stop(&session->triggers);
	session->generation++;
	session->starting = starts;
	session->stopping = !starts;
	session->recording = NULL;
	timer_cancel(&session->retry_timer);
}

void session_request_then(struct session *session, enum recording_request request,
			  session_sequel *then, void *context)
{
	struct errand *errand = errand_new(session, run_request, then, context);
	struct error err;

	if (!errand) {
		error_oom(&err);
		then(session, context, &err);
		return;
	}
	if (request == RECORDING_STOP) {
		begin_generation(session, false);
		/* Only the daemon's own stop leaves it to come back. */
		errand->forgets = context || !session->manager->stopping;
	}
	errand->request = request;
	work_queue_submit(session->errands, &errand->work);
}

void session_request(struct session *session, enum recording_request request,
		     struct control_call *call)
{
	session_request_then(session, request, answer_call, call);
}

static void submit_start(struct session *session, struct errand *errand, struct control_call *call)
{
	begin_generation(session, true);
	errand->session = session;
	errand->generation = session->generation;
	errand->then = call ? answer_call : NULL;
	errand->context = call;
	work_queue_submit(session->errands, &errand->work);
}

void session_retry(struct session *session, struct control_call *call)
{
	struct errand *errand = errand_new(session, run_start, NULL, NULL);
	struct error err;

	if (errand) {
		submit_start(session, errand, call);
		return;
	}
	error_oom(&err);
	bear_failure(session, &err);
	control_call_fail(call, &err);
}

static void on_retry_due(void *session)
{
	session_retry(session, NULL);
}

/* Returns the eventfd on which the recording is to announce its news. */
static int watch_session(struct session *session)
{
	sd_event *loop = session->manager->loop;
	_cleanup_close_ int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int r = fd < 0 ? negative_errno() : work_queue_new("pk-session", 1, &session->errands);

	if (r >= 0)
		r = timer_init(&session->retry_timer, loop, on_retry_due, session);
	if (r >= 0)
		r = sd_event_add_io(loop, &session->errand_source, work_queue_fd(session->errands),
				    EPOLLIN, on_errands_done, session);
	if (r >= 0)
		r = sd_event_add_io(loop, &session->news_source, fd, EPOLLIN, on_news, session);
	if (r < 0)
		return r;
	sd_event_source_set_io_fd_own(session->news_source, true);
	return take_fd(fd);
}

static int check_room(const struct manager *manager, bool configured, struct error *err)
{
	const struct session *session;
	int count = 0, n_started = 0;

	DL_FOREACH(manager->sessions, session) {
		count++;
		n_started += !session->configured;
	}
	if (count == MAX_RUNNING_SESSIONS || (!configured && n_started >= MAX_SESSIONS))
		return error_say(err, -ENOSPC, "there are %d sessions already, which is the limit",
				 count);
	return 0;
}

static int compare_names(const struct session *a, const struct session *b)
{
	return strcmp(a->name, b->name);
}

static int add_session(struct manager *manager, const char *name, bool configured,
		       struct session **ret, struct error *err)
{
	_cleanup_(session_freep) struct session *session = calloc(1, sizeof(*session));
	int news_fd, r = session ? check_room(manager, configured, err) : error_oom(err);

	if (r < 0)
		return r;
	session->manager = manager;
	snprintf(session->name, sizeof(session->name), "%s", name);
	session->triggers = (struct triggers){ .session = session->name,
					       .fire = on_pressure,
					       .context = session };
	news_fd = watch_session(session);
	if (news_fd < 0)
		return error_set(err, news_fd, "cannot set up the session");
	session->runner.setup = (struct recording_setup){
		.opener = manager->opener,
		.destination = { SEGMENT_NAMING_SESSION, manager->store, session->name },
		.symbols_directory = manager->symbols,
		.notify_fd = news_fd,
	};
	DL_INSERT_INORDER(manager->sessions, session, compare_names);
	*ret = take_ptr(session);
	return 0;
}

int session_run(struct manager *manager, const char *name, struct saved_session *wish,
		struct control_call *call, struct error *err)
{
	_cleanup_free_ struct errand *errand = errand_new(NULL, run_start, NULL, NULL);
	_cleanup_(recording_options_done) struct recording_options options = {};
	struct session *session = session_find(manager, name);
	int r = errand && wish->options ? session_name_check(name, err) : error_oom(err);

	recording_options_init(&options);
	if (r == 0 && manager->stopping)
		r = error_say(err, -ESHUTDOWN, "the daemon is stopping");
	if (r == 0)
		r = recording_options_from_json(&options, wish->options, err);
	if (r == 0 && !session)
		r = add_session(manager, name, wish->configured, &session, err);
	if (r != 0)
		return r;

	recording_options_done(&session->options);
	session->options = options;
	recording_options_init(&options);
	session->configured = wish->configured;
	session->failure.code = 0;
	session->retry_delay_ns = 0;
	errand->is_on_trial = !wish->configured && !wish->boot_id[0];
	errand->wish = *wish;
	*wish = (struct saved_session){};
	submit_start(session, take_ptr(errand), call);
	return 0;
}

int session_run_configured(struct manager *manager, const struct config_session *configured,
			   struct control_call *call, struct error *err)
{
	_cleanup_(saved_session_done) struct saved_session wish = {
		.options = recording_options_to_json(&configured->options),
		.configured = true,
	};

	return session_run(manager, configured->name, &wish, call, err);
}
