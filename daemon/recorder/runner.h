/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * runner.h: the side of a session that waits for the kernel and the disk. It starts and stops the
 * recording, and keeps the saved state in step. It belongs to the session's own thread.
 */
#pragma once

#include "perfdata/segment_info.h"
#include "record/recording.h"
#include "saved_session.h"

/* Zero-initialise it, and set setup's opener, destination, symbols_directory and notify_fd. */
struct runner {
	struct recording_setup setup;
	struct recording *recording; /* or NULL */
	struct recording_options options; /* what is left to do of those saved */
	struct saved_session saved;
	struct error save_failure; /* of the latest try */
	struct segment_gap gap; /* its cause is set once one is known */
};

/* Stops what runs, and takes over wish as what is to run from now on. */
void runner_replace(struct runner *runner, struct saved_session *wish);
/* May be tried again. -ECANCELED if nothing is left to do of a session that has run before. */
int runner_start(struct runner *runner, struct error *err);
/* A stop leaves the saved state alone. */
int runner_request(struct runner *runner, enum recording_request request, struct error *err);
/* So that a restart does not bring it back. */
int runner_forget(struct runner *runner, struct error *err);
/* Saves the state again if the disk refused it, or has lost it. */
void runner_keep_saved(struct runner *runner);
/* After a stop. */
void runner_done(struct runner *runner);
