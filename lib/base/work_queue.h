/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * work_queue.h: runs what may block on other threads, and hands the results back to the thread
 * that owns the queue. Only that thread calls these functions.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct work_queue;

/* Embed it in the job's own state. */
struct work {
	/* On a worker. It may outlive the queue, so it must own all that it touches. */
	void (*run)(struct work *work);
	/* On the owner's thread, after run. The job may be freed or submitted again. */
	void (*done)(struct work *work);
	/* In place of done, on any thread, when the queue is freed first. */
	void (*discard)(struct work *work);
	struct work *prev, *next;
};

/* Threads start as they are needed. With one, jobs run in order. Borrows name. */
int work_queue_new(const char *name, unsigned max_threads, struct work_queue **ret);
/* Does not wait for a job that is running: another process's file may stall it for good. */
void work_queue_free(struct work_queue *queue);

void work_queue_submit(struct work_queue *queue, struct work *work);
/* Readable when there is something to collect. */
int work_queue_fd(const struct work_queue *queue);
/* Calls done for each finished job. */
void work_queue_collect(struct work_queue *queue);
/* Jobs submitted and not yet collected. */
unsigned work_queue_pending(const struct work_queue *queue);
/* Waits for a job to finish, and collects. Returns false if none is pending or does so in time. */
bool work_queue_await(struct work_queue *queue, uint64_t patience_ns);
/* Collects until nothing is pending. Returns false if no job finishes for patience_ns. */
bool work_queue_settle(struct work_queue *queue, uint64_t patience_ns);
