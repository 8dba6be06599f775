/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/work_queue.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

struct work_queue {
	const char *name;
	unsigned max_threads;
	unsigned n_pending; /* the owner's alone */
	int done_fd;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct work *waiting, *finished;
	unsigned n_waiting, n_threads, n_idle;
	bool abandoned; /* the last thread to leave frees the queue */
};

static void discard_all(struct work *list)
{
	struct work *work, *next;

	DL_FOREACH_SAFE(list, work, next)
		work->discard(work);
}

/* Call it with the lock held. */
static void unlock_and_release(struct work_queue *queue)
{
	bool last = queue->n_threads == 0;

	pthread_mutex_unlock(&queue->lock);
	if (!last)
		return;
	discard_all(queue->waiting);
	discard_all(queue->finished);
	close(queue->done_fd);
	free(queue);
}

static void *serve(void *argument)
{
	struct work_queue *queue = argument;

	pthread_mutex_lock(&queue->lock);
	while (!queue->abandoned) {
		struct work *work = queue->waiting;

		if (!work) {
			pthread_cond_wait(&queue->changed, &queue->lock);
			continue;
		}
		DL_DELETE(queue->waiting, work);
		queue->n_waiting--;
		queue->n_idle--;
		pthread_mutex_unlock(&queue->lock);
		work->run(work);
		pthread_mutex_lock(&queue->lock);
		queue->n_idle++;
		if (!queue->finished)
			eventfd_write(queue->done_fd, 1);
		DL_APPEND(queue->finished, work);
	}
	queue->n_threads--;
	unlock_and_release(queue);
	return NULL;
}

static int add_thread(struct work_queue *queue)
{
	pthread_t thread;
	int r = thread_start(queue->name, serve, queue, &thread);

	if (r < 0)
		return r;
	pthread_detach(thread);
	queue->n_threads++;
	queue->n_idle++;
	return 0;
}

int work_queue_new(const char *name, unsigned max_threads, struct work_queue **ret)
{
	_cleanup_close_ int done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	struct work_queue *queue;
	int r;

	if (done_fd < 0)
		return negative_errno();
	queue = malloc(sizeof(*queue));
	if (!queue)
		return -ENOMEM;
	*queue = (struct work_queue){
		.name = name,
		.max_threads = max_threads,
		.done_fd = take_fd(done_fd),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};

	/* With one thread certain, submitting cannot fail. */
	pthread_mutex_lock(&queue->lock);
	r = add_thread(queue);
	unlock_and_release(queue);
	if (r == 0)
		*ret = queue;
	return r;
}

void work_queue_free(struct work_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->abandoned = true;
	pthread_cond_broadcast(&queue->changed);
	unlock_and_release(queue);
}

void work_queue_submit(struct work_queue *queue, struct work *work)
{
	pthread_mutex_lock(&queue->lock);
	DL_APPEND(queue->waiting, work);
	if (++queue->n_waiting > queue->n_idle && queue->n_threads < queue->max_threads)
		add_thread(queue);
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
	queue->n_pending++;
}

int work_queue_fd(const struct work_queue *queue)
{
	return queue->done_fd;
}

void work_queue_collect(struct work_queue *queue)
{
	struct work *finished, *work, *next;
	eventfd_t ignored;

	if (queue->n_pending == 0)
		return;
	pthread_mutex_lock(&queue->lock);
	finished = take_ptr(queue->finished);
	if (finished)
		eventfd_read(queue->done_fd, &ignored);
	pthread_mutex_unlock(&queue->lock);

	DL_FOREACH_SAFE(finished, work, next) {
		queue->n_pending--;
		work->done(work);
	}
}

unsigned work_queue_pending(const struct work_queue *queue)
{
	return queue->n_pending;
}

bool work_queue_await(struct work_queue *queue, uint64_t patience_ns)
{
	const struct timespec patience = timespec_from_ns(patience_ns);
	struct pollfd done = { .fd = queue->done_fd, .events = POLLIN };

	if (queue->n_pending == 0 || ppoll(&done, 1, &patience, NULL) == 0)
		return false;
	work_queue_collect(queue);
	return true;
}

bool work_queue_settle(struct work_queue *queue, uint64_t patience_ns)
{
	while (work_queue_await(queue, patience_ns))
		;
	return queue->n_pending == 0;
}
