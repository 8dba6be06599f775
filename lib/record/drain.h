/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* drain.h: a recording's parts, and the thread that keeps them going. Private to lib/record. */
#pragma once

#include <poll.h>
#include <pthread.h>

#include "record/counting.h"
#include "record/off_cpu.h"
#include "record/pacer.h"
#include "record/pipeline.h"
#include "record/recording.h"
#include "record/target.h"

struct drain_timers {
	uint64_t tick_ns, cpu_check_ns, end_ns;
};

struct recording {
	struct recording_setup setup;
	struct target target;
	struct plan plan;
	struct ring_set *rings;
	struct sampler *sampler;
	struct counting counting;
	struct off_cpu *off_cpu; /* with --off-cpu */
	struct leader_sampling *leader_sampling; /* with the modifier S */
	struct segment_writer *writer;
	struct segmenter segmenter;
	struct pipeline *pipeline;
	struct flight_recorder *flight_recorder; /* with --overwrite */
	struct ring_merge *merge;
	struct tally tally;

	/* The drain thread's alone. */
	enum recording_state state;
	struct pollfd *polled;
	struct drain_timers timers;
	struct pacer pacer;
	struct {
		bool active, by_caller;
		bool splits_waits; /* first, while the census goes on */
		enum recording_request kind;
		uint64_t since_ns;
		int result;
	} request;
	double frequency_share;
	bool ring_was_full;

	pthread_t thread;
	bool has_thread;
	int request_fd; /* an eventfd */
	pthread_mutex_t caller_lock; /* one request at a time */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t answered;
	bool asked;
	enum recording_request asked_kind;
	int answer;
	struct recording_status status;
};

/* The recording starts paused. */
int drain_start(struct recording *recording, struct error *err);
