/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "runner.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "log.h"
#include "store/loss_note.h"
#include "store/recovery.h"

static const char *store_of(const struct runner *runner)
{
	return runner->setup.destination.directory;
}

static const char *name_of(const struct runner *runner)
{
	return runner->setup.destination.name;
}

static void set_gap_cause(struct runner *runner, const char *cause)
{
	snprintf(runner->gap.cause, sizeof(runner->gap.cause), "%.127s", cause);
}

static void save(struct runner *runner)
{
	struct error *failure = &runner->save_failure;
	int before = failure->code;

	failure->code =
		saved_session_write(&runner->saved, store_of(runner), name_of(runner), failure);
	if (failure->code && failure->code != before)
		log_failure(name_of(runner), failure);
}

void runner_keep_saved(struct runner *runner)
{
	if (runner->recording &&
	    (runner->save_failure.code || !saved_session_exists(store_of(runner), name_of(runner))))
		save(runner);
}

void runner_replace(struct runner *runner, struct saved_session *wish)
{
	struct error err;

	if (runner->recording) {
		if (runner_request(runner, RECORDING_STOP, &err) < 0)
			log_failure(name_of(runner), &err);
		set_gap_cause(runner, "the session was reconfigured");
	}
	wish->paused |= runner->saved.paused;
	saved_session_done(&runner->saved);
	runner->saved = *wish;
	*wish = (struct saved_session){};
}

static const char *explain_gap(const struct saved_session *saved, const struct session_end *end)
{
	if (saved->boot_id[0] && !saved_session_is_of_this_boot(saved))
		return end->crashed ? "the host went down and rebooted" : "the host rebooted";
	if (end->crashed)
		return "the daemon crashed";
	return saved->boot_id[0] ? "the daemon was stopped" : "the session was stopped";
}

static void find_gap(struct runner *runner)
{
	struct loss_note note = loss_note_read(store_of(runner), name_of(runner));
	struct session_end end = {};
	struct error err;

	if (recovery_close_session(store_of(runner), name_of(runner), &end, &err) < 0)
		log_failure(name_of(runner), &err);
	runner->setup.lost_before = note.lost;
	if (note.lost)
		snprintf(runner->gap.cause, sizeof(runner->gap.cause),
			 "cannot write: %.80s; then it was stopped", error_text(note.cause));
	else if (runner->saved.paused)
		set_gap_cause(runner, GAP_CAUSE_PAUSED);
	else if (!runner->gap.cause[0])
		set_gap_cause(runner, explain_gap(&runner->saved, &end));
	runner->gap.start_ns = end.end_ns;
	/* Between its snapshots, a flight recorder has nothing but gaps. */
	runner->setup.gap = end.end_ns && !runner->options.overwrite ? &runner->gap : NULL;
}

static int start_recording(struct runner *runner, struct error *err)
{
	struct recording_options *options = &runner->options;
	int r;

	recording_options_done(options);
	r = recording_options_from_json(options, runner->saved.options, err);
	if (r == 0)
		r = saved_session_narrow(&runner->saved, options, err);
	if (r < 0)
		return r;
	find_gap(runner);
	runner->setup.options = options;
	runner->setup.paused = runner->saved.paused;
	runner->setup.archive_kind =
		options->keep_binaries ? SYMBOL_ARCHIVE_BINARIES : SYMBOL_ARCHIVE_NAMES;
	return recording_start(&runner->setup, &runner->recording, err);
}

int runner_start(struct runner *runner, struct error *err)
{
	int r = start_recording(runner, err);

	set_gap_cause(runner, r < 0 ? err->message : "");
	if (r < 0)
		return r;
	loss_note_remove(store_of(runner), name_of(runner));
	saved_session_mark_start(&runner->saved, &runner->options);
	save(runner);
	return 0;
}

/* Takes the result of the stop. */
static void note_unrecorded_loss(struct runner *runner, int result, struct error *err)
{
	struct recording_status status;
	struct loss_note note;
	int r;

	recording_status(runner->recording, &status);
	note = (struct loss_note){ status.tally.unrecorded, result };
	if (note.lost == 0 || result == 0)
		return;
	error_prefix(err, "%" PRIu64 " samples were lost", note.lost);
	r = loss_note_write(store_of(runner), name_of(runner), &note);
	if (r < 0)
		error_remedy(err, "the store could not take that count either: %s", error_text(r));
	else
		error_remedy(err, "the session's next segment will count them");
}

int runner_request(struct runner *runner, enum recording_request request, struct error *err)
{
	bool paused = request == RECORDING_PAUSE;
	int r;

	if (!runner->recording && request == RECORDING_STOP)
		return 0;
	if (!runner->recording)
		return error_say(err, -ESHUTDOWN, "the session %s is not recording",
				 name_of(runner));
	r = recording_request(runner->recording, request, err);
	if (request == RECORDING_STOP) {
		note_unrecorded_loss(runner, r, err);
		recording_free(take_ptr(runner->recording));
	}
	if ((paused || request == RECORDING_RESUME) && paused != runner->saved.paused) {
		runner->saved.paused = paused;
		save(runner);
	}
	return r;
}

int runner_forget(struct runner *runner, struct error *err)
{
	saved_session_done(&runner->saved);
	return saved_session_remove(store_of(runner), name_of(runner), err);
}

void runner_done(struct runner *runner)
{
	saved_session_done(&runner->saved);
	recording_options_done(&runner->options);
}
