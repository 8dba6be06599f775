/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/census.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/work_queue.h"
#include "capture/bpf_call.h"

/* For one step, which ends when a quarter of the ring is full. */
#define PATIENCE_NS (3 * NS_PER_SEC)

struct census {
	struct work step;
	int iterator_fd;
	int result; /* of the last step */

	/* A step does not touch these. */
	struct work_queue *queue;
	int link_fd;
	bool is_due;
	uint64_t deadline_ns;
};

/* This needs no privilege, only the link. Returns 1, as steps are to follow. */
static int open_iterator(struct census *c)
{
	closep(&c->iterator_fd);
	c->iterator_fd = BPF_CALL_WITH(BPF_ITER_CREATE, iter_create.link_fd, c->link_fd);
	return c->iterator_fd < 0 ? c->iterator_fd : 1;
}

static void run_step(struct work *step)
{
	struct census *c = container_of(step, struct census, step);
	ssize_t n = read(c->iterator_fd, &(char){ 0 }, 1);

	c->result = n >= 0 ? (int)n : errno == EAGAIN ? 1 : negative_errno();
	if (c->result <= 0)
		closep(&c->iterator_fd);
}

static void keep(_unused_ struct work *step)
{
}

static void release(struct work *step)
{
	struct census *c = container_of(step, struct census, step);

	closep(&c->iterator_fd);
	free(c);
}

int census_new(int link_fd, struct census **ret)
{
	_cleanup_free_ struct census *c = malloc(sizeof(*c));
	int r;

	if (!c)
		return -ENOMEM;
	*c = (struct census){
		.step = { .run = run_step, .done = keep, .discard = release },
		.iterator_fd = -1,
		.link_fd = link_fd,
	};
	r = work_queue_new("pk-census", 1, &c->queue);
	if (r == 0)
		*ret = take_ptr(c);
	return r;
}

void census_free(struct census *c)
{
	struct work_queue *queue;

	if (!c)
		return;
	/* A step that is pending owns the census from here on. */
	queue = c->queue;
	if (work_queue_pending(queue) == 0)
		release(&c->step);
	work_queue_free(queue);
}

int census_take_now(struct census *c)
{
	for (c->result = open_iterator(c); c->result > 0;)
		run_step(&c->step);
	return c->result;
}

void census_begin(struct census *c)
{
	c->is_due = true;
}

int census_advance(struct census *c, uint64_t now_ns)
{
	work_queue_collect(c->queue);
	if (work_queue_pending(c->queue) > 0)
		return now_ns < c->deadline_ns ? 1 : -ETIMEDOUT;
	if (c->is_due)
		c->result = open_iterator(c);
	c->is_due = false;
	if (c->result <= 0)
		return c->result;
	c->deadline_ns = now_ns + PATIENCE_NS;
	work_queue_submit(c->queue, &c->step);
	return 1;
}

int census_fd(const struct census *c)
{
	return work_queue_fd(c->queue);
}
