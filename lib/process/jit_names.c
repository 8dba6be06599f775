/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/jit_names.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/thread.h"
#include "capture/perf_clock.h"
#include "process/jit_state.h"

#define MAX_PROCESSES 256
#define PATIENCE_NS (10 * NS_PER_SEC)
/* How long the thread may take to run, once a write has woken it. */
#define WAKING_NS (4 * NS_PER_MS)

static void mark_modified(struct jit_names *names, int watch, uint64_t unchanged_ns)
{
	struct jit_process *process;

	DL_FOREACH(names->processes, process) {
		if (process->watch != watch || process->modified)
			continue;
		process->modified = true;
		process->unchanged_ns = unchanged_ns;
	}
}

/* Under the lock. The thread has slept since asleep_ns, and would have woken for any event. */
static void take_events(struct jit_names *names, uint64_t asleep_ns)
{
	uint64_t now_ns = perf_clock_now_ns();
	uint64_t unchanged_ns = now_ns - asleep_ns > WAKING_NS ? now_ns - WAKING_NS : 0;
	struct inotify_event events[64]; /* those of a file carry no name */
	eventfd_t count;
	ssize_t size;

	unchanged_ns = MAX(unchanged_ns, names->quiet_ns);
	do {
		size = read(names->inotify_fd, events, sizeof(events));
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*events); i++)
			mark_modified(names, events[i].wd, unchanged_ns);
	} while (size == sizeof(events));
	names->quiet_ns = now_ns;

	if (names->woken)
		eventfd_read(names->wake_fd, &count);
	names->woken = false;
}

/* Under the lock, which it lets go of meanwhile. Returns when there is more to do. */
static uint64_t serve_all(struct jit_names *names)
{
	struct jit_process *process, *next;
	uint64_t due_ns = JIT_NEVER;
	uint64_t flush_ns = names->flush_ns;
	bool flush = flush_ns > names->flushed_ns;

	DL_FOREACH_SAFE(names->processes, process, next) {
		uint64_t process_due_ns;

		pthread_mutex_unlock(&names->lock);
		process_due_ns = jit_process_serve(process, flush);
		due_ns = MIN(due_ns, process_due_ns);
		pthread_mutex_lock(&names->lock);
	}
	if (flush)
		eventfd_write(names->flushed_fd, 1);
	names->flushed_ns = flush_ns;
	return due_ns;
}

static void *run_thread(void *context)
{
	struct jit_names *names = context;
	struct pollfd events[] = { { names->inotify_fd, POLLIN, 0 },
				   { names->wake_fd, POLLIN, 0 } };

	pthread_mutex_lock(&names->lock);
	for (;;) {
		uint64_t due_ns = serve_all(names), now_ns = perf_clock_now_ns();
		struct timespec pause = timespec_from_ns(due_ns - MIN(due_ns, now_ns));

		if (names->stopping && !names->processes)
			break;
		pthread_mutex_unlock(&names->lock);
		ppoll(events, ARRAY_SIZE(events), due_ns == JIT_NEVER ? NULL : &pause, NULL);
		pthread_mutex_lock(&names->lock);
		take_events(names, now_ns);
	}
	pthread_mutex_unlock(&names->lock);
	return NULL;
}

/* Many hosts run no JIT at all. Without inotify, whose instances are limited, maps are polled. */
static bool start(struct jit_names *names)
{
	if (names->inotify_fd < 0)
		names->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	return thread_start("pk-jit", run_thread, names, &names->thread) == 0;
}

struct jit_names *jit_names_new(struct symbol_archive *archive)
{
	struct jit_names *names = malloc(sizeof(*names));

	if (!names)
		return NULL;
	*names = (struct jit_names){
		.archive = archive,
		.inotify_fd = -1,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.flushed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (names->wake_fd < 0 || names->flushed_fd < 0)
		jit_names_free(take_ptr(names));
	return names;
}

bool jit_names_free(struct jit_names *names)
{
	struct timespec deadline = timespec_from_ns(clock_now_ns(CLOCK_REALTIME) + PATIENCE_NS);

	if (!names)
		return true;
	pthread_mutex_lock(&names->lock);
	names->stopping = true;
	jit_names_wake(names);
	pthread_mutex_unlock(&names->lock);
	if (names->started && pthread_timedjoin_np(names->thread, NULL, &deadline) != 0)
		return false;
	closep(&names->inotify_fd);
	closep(&names->wake_fd);
	closep(&names->flushed_fd);
	free(names);
	return true;
}

struct jit_process *jit_names_follow(struct jit_names *names, pid_t pid, uint64_t time_ns,
				     uint64_t exec_ns)
{
	LOCK_SCOPE(&names->lock);
	struct jit_process *process = NULL;

	names->started = names->started || start(names);
	if (names->started && names->n_processes < MAX_PROCESSES)
		process = jit_process_new(names, pid, time_ns, exec_ns);
	if (!process) {
		names->statistics.refused_maps++;
		return NULL;
	}
	DL_APPEND(names->processes, process);
	names->n_processes++;
	jit_names_wake(names);
	return process;
}

bool jit_names_flush(struct jit_names *names, uint64_t time_ns)
{
	LOCK_SCOPE(&names->lock);
	eventfd_t count;

	eventfd_read(names->flushed_fd, &count);
	if (time_ns > names->flush_ns && names->processes) {
		names->flush_ns = time_ns;
		jit_names_wake(names);
	}
	return names->flushed_ns == names->flush_ns;
}

int jit_names_fd(const struct jit_names *names)
{
	return names->flushed_fd;
}

struct jit_statistics jit_names_statistics(struct jit_names *names)
{
	LOCK_SCOPE(&names->lock);

	return names->statistics;
}
