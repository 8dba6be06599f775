/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "session.h"

#include <sys/eventfd.h>
#include <utlist.h>

#include "base/text.h"
#include "base/work_queue.h"
#include "control/server.h"
#include "log.h"
#include "manager.h"

#define MAX_SESSIONS 64

struct errand {
	struct work work;
	struct session *session;
	struct control_call *call;
	enum recording_request request;
	struct recording_setup setup; /* to start */
	struct recording *started;
	struct error err;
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
	work_queue_free(session->errands);
	recording_options_done(&session->options);
	free(session);
}

DEFINE_CLEANUP(struct session *, session_free)

static void run_start(struct work *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	errand->err.code = recording_start(&errand->setup, &errand->started, &errand->err);
	errand->session->errands_recording = errand->started;
}

static void run_request(struct work *work)
{
	struct errand *errand = container_of(work, struct errand, work);
	struct session *session = errand->session;

	if (!session->errands_recording) {
		if (errand->request != RECORDING_STOP)
			error_say(&errand->err, -ESHUTDOWN, "the session %s has stopped",
				  session->name);
		return;
	}
	errand->err.code =
		recording_request(session->errands_recording, errand->request, &errand->err);
	if (errand->request == RECORDING_STOP)
		recording_free(take_ptr(session->errands_recording));
}

static void log_start(struct session *session)
{
	struct recording_status status;

	recording_status(session->recording, &status);
	log_message(LOG_INFO, session->name, "recording %s, call graph %s, through %s",
		    status.plan->events.events[0].name, call_graph_name(status.plan->call_graph),
		    status.disk.io);
	for (size_t i = 0; i < status.plan->n_notes; i++)
		log_message(LOG_WARNING, session->name, "%s", status.plan->notes[i]);
}

static void follow_news(struct session *session)
{
	struct recording_status status;

	if (!session->recording)
		return;
	recording_status(session->recording, &status);
	if (status.disk.error.code && status.disk.error.code != session->disk_error)
		log_failure(session->name, &status.disk.error);
	session->disk_error = status.disk.error.code;
	if (status.state == RECORDING_ENDED)
		session_request(session, RECORDING_STOP, NULL);
}

static void finish_errand(struct work *work)
{
	_cleanup_free_ struct errand *errand = container_of(work, struct errand, work);
	struct session *session = errand->session;

	if (work->run == run_start && !session->stopping) {
		session->recording = errand->started;
		session->stopping = !errand->started;
		if (session->recording)
			log_start(session);
	}

	if (errand->err.code == 0)
		control_call_reply(errand->call, session_describe(session));
	else if (errand->call)
		control_call_fail(errand->call, &errand->err);
	else
		log_failure(session->name, &errand->err);
	follow_news(session);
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
		manager_exit_if_stopped(manager);
	}
	return 0;
}

static int on_news(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events,
		   void *userdata)
{
	eventfd_t ignored;

	eventfd_read(fd, &ignored);
	follow_news(userdata);
	return 0;
}

static struct errand *errand_new(struct session *session, void (*run)(struct work *),
				 struct control_call *call)
{
	struct errand *errand = malloc(sizeof(*errand));

	/* A session outlives its errands, so none is ever discarded. */
	if (errand)
		*errand = (struct errand){
			.work = { .run = run, .done = finish_errand },
			.session = session,
			.call = call,
		};
	return errand;
}

void session_request(struct session *session, enum recording_request request,
		     struct control_call *call)
{
	struct errand *errand = errand_new(session, run_request, call);
	struct error err;

	if (!errand) {
		error_oom(&err);
		control_call_fail(call, &err);
		return;
	}
	if (request == RECORDING_STOP) {
		session->stopping = true;
		session->recording = NULL;
	}
	errand->request = request;
	work_queue_submit(session->errands, &errand->work);
}

/* Returns the eventfd on which the recording is to announce its news. */
static int watch_session(struct session *session)
{
	sd_event *loop = session->manager->loop;
	_cleanup_close_ int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int r = fd < 0 ? negative_errno() : work_queue_new("pk-session", 1, &session->errands);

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

static int check_room(const struct manager *manager, const char *name, struct error *err)
{
	struct session *session;
	int count;

	DL_COUNT(manager->sessions, session, count);
	if (manager->stopping)
		return error_say(err, -ESHUTDOWN, "the daemon is stopping");
	if (session_find(manager, name))
		return error_say(err, -EEXIST, "the session %s is running already", name);
	if (count >= MAX_SESSIONS)
		return error_say(err, -ENOSPC, "there are %d sessions already, which is the limit",
				 count);
	return session_name_check(name, err);
}

static int compare_names(const struct session *a, const struct session *b)
{
	return strcmp(a->name, b->name);
}

int session_start(struct manager *manager, const char *name, struct recording_options *options,
		  struct control_call *call, struct error *err)
{
	_cleanup_(session_freep) struct session *session = calloc(1, sizeof(*session));
	_cleanup_free_ struct errand *errand = errand_new(session, run_start, call);
	int r = session && errand ? check_room(manager, name, err) : error_oom(err);

	if (r < 0)
		return r;
	session->manager = manager;
	snprintf(session->name, sizeof(session->name), "%s", name);
	r = watch_session(session);
	if (r < 0)
		return error_set(err, r, "cannot set up the session");
	session->options = *options;
	recording_options_init(options);

	errand->setup = (struct recording_setup){
		.options = &session->options,
		.opener = manager->opener,
		.destination = { SEGMENT_NAMING_SESSION, manager->store, session->name },
		.symbols_directory = manager->symbols,
		.archive_kind = session->options.keep_binaries ? SYMBOL_ARCHIVE_BINARIES :
								 SYMBOL_ARCHIVE_NAMES,
		.notify_fd = r,
	};
	DL_INSERT_INORDER(manager->sessions, session, compare_names);
	work_queue_submit(take_ptr(session)->errands, &take_ptr(errand)->work);
	return 0;
}

struct json_object *session_describe(struct session *session)
{
	struct recording_status status;
	struct json_object *out;

	if (session->recording) {
		recording_status(session->recording, &status);
		out = recording_status_to_json(&status);
	} else {
		out = json_object_new_object();
		json_set_text(out, "state", session->stopping ? "stopping" : "starting");
	}
	json_set_text(out, "name", session->name);
	json_set(out, "options", recording_options_to_json(&session->options));
	return out;
}
