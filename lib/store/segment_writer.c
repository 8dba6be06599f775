/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/segment_writer.h"

#include <string.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "store/segment_file.h"

struct segment_writer {
	struct segment_destination destination;
	int notify_fd;
	pthread_t thread;

	/* The thread's alone. */
	struct segment_file file;
	struct segment_casualties so_far; /* what the open segment has committed */

	pthread_mutex_t lock;
	pthread_cond_t submitted, written;
	struct segment_batch *queue;
	uint64_t n_submitted, n_finished;
	bool closing;
	struct segment_writer_status status;
	struct segment_casualties casualties;
};

static void add_casualties(struct segment_casualties *to, const struct segment_casualties *more)
{
	if (!to->serial)
		to->start_ns = more->start_ns;
	to->serial = more->serial;
	to->end_ns = more->end_ns;
	to->samples += more->samples;
	to->lost += more->lost;
}

static void account(struct segment_writer *w, const struct segment_batch *batch,
		    const struct error *err)
{
	const struct segment_casualties contents = {
		batch->serial, batch->start_ns, batch->end_ns, batch->samples, batch->lost, {},
	};

	w->status.queued_bytes -= batch->file.bytes.capacity;
	w->status.error = *err;
	if (batch->file.offset == 0)
		w->so_far = (struct segment_casualties){};
	if (err->code == 0) {
		add_casualties(&w->so_far, &contents);
		w->status.written_bytes += batch->file.bytes.size;
		w->status.n_sealed += batch->seals;
		memcpy(w->status.segment, w->file.name, sizeof(w->status.segment));
		return;
	}

	if (err->code == -ESTALE && w->so_far.serial)
		add_casualties(&w->casualties, &w->so_far);
	w->so_far = (struct segment_casualties){};
	add_casualties(&w->casualties, &contents);
	w->casualties.cause = *err;
}

static struct segment_batch *next_batch(struct segment_writer *w)
{
	LOCK_SCOPE(&w->lock);
	struct segment_batch *batch;

	while (!w->queue && !w->closing)
		pthread_cond_wait(&w->submitted, &w->lock);
	batch = w->queue;
	if (batch)
		DL_DELETE(w->queue, batch);
	return batch;
}

static void *write_batches(void *argument)
{
	struct segment_writer *w = argument;
	struct segment_batch *batch;
	struct error err = {};

	while ((batch = next_batch(w))) {
		/* After a failure, the rest of that segment has nowhere to go. */
		if (err.code == 0 || batch->file.offset == 0)
			err.code = segment_file_write(&w->file, batch, &err);

		pthread_mutex_lock(&w->lock);
		account(w, batch, &err);
		w->n_finished++;
		pthread_cond_broadcast(&w->written);
		pthread_mutex_unlock(&w->lock);

		if (batch->seals || err.code)
			eventfd_write(w->notify_fd, 1);
		buffer_done(&batch->file.bytes);
		free(batch);
	}
	segment_file_close(&w->file);
	return NULL;
}

int segment_writer_new(const struct segment_destination *destination, enum disk_io_kind io,
		       int notify_fd, struct segment_writer **ret, struct error *err)
{
	_cleanup_free_ struct segment_writer *w = malloc(sizeof(*w));
	int r;

	if (!w)
		return error_oom(err);
	*w = (struct segment_writer){
		.destination = *destination,
		.notify_fd = notify_fd,
		.file = { .destination = &w->destination, .directory_fd = -1, .fd = -1 },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.submitted = PTHREAD_COND_INITIALIZER,
		.written = PTHREAD_COND_INITIALIZER,
	};
	r = disk_io_new(io, &w->file.io, err);
	if (r < 0)
		return r;
	w->status.io = w->file.io->name;

	r = thread_start("pk-write", write_batches, w, &w->thread);
	if (r < 0) {
		disk_io_free(w->file.io);
		return error_set(err, r, "cannot start a thread");
	}
	*ret = take_ptr(w);
	return 0;
}

void segment_writer_free(struct segment_writer *writer)
{
	if (!writer)
		return;
	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->submitted);
	pthread_join(writer->thread, NULL);
	disk_io_free(writer->file.io);
	free(writer);
}

void segment_writer_submit(struct segment_writer *writer, struct segment_batch *batch)
{
	pthread_mutex_lock(&writer->lock);
	DL_APPEND(writer->queue, batch);
	writer->status.queued_bytes += batch->file.bytes.capacity;
	writer->n_submitted++;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->submitted);
}

void segment_writer_wait(struct segment_writer *writer)
{
	LOCK_SCOPE(&writer->lock);

	for (uint64_t goal = writer->n_submitted; writer->n_finished < goal;)
		pthread_cond_wait(&writer->written, &writer->lock);
}

void segment_writer_status(struct segment_writer *writer, struct segment_writer_status *ret)
{
	LOCK_SCOPE(&writer->lock);

	*ret = writer->status;
}

bool segment_writer_take_casualties(struct segment_writer *writer, struct segment_casualties *ret)
{
	LOCK_SCOPE(&writer->lock);

	if (!writer->casualties.serial)
		return false;
	*ret = writer->casualties;
	writer->casualties = (struct segment_casualties){};
	return true;
}
