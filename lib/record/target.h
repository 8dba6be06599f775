/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* target.h: whom a recording samples, as the kernel needs to hear it. */
#pragma once

#include "base/cpu_list.h"
#include "capture/sampler.h"

struct error;
struct recording_options;

/* Zero-initialise it. */
struct target {
	enum sampler_scope scope;
	struct cpu_list present, sampled; /* CPUs */
	int *ids; /* see sampler_scope */
	size_t n_ids, ids_capacity;
	int *pid_fds; /* for each process asked for */
	size_t n_pid_fds, pid_fds_capacity;
};

/* command_pid is a child that is about to exec, or 0. It counts only if nothing else is chosen. */
int target_resolve(struct target *target, const struct recording_options *options, int command_pid,
		   struct error *err);
/* Lists the processes' threads again. Returns whether any is new. */
bool target_refresh_threads(struct target *target, const struct recording_options *options);
/* Becomes readable when it is worth asking target_is_gone(). -1 if it never is. */
int target_exit_fd(const struct target *target);
/* Whether processes were asked for and all of them have exited. */
bool target_is_gone(struct target *target);
void target_done(struct target *target);
