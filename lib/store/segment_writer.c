/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/segment_writer.h"

#include <string.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "store/segment_file.h"

/* A buffer this large is mapped afresh, and faulting it in costs a tenth of filling it. */
#define WORTH_REUSE_BYTES (64 * KIB)

struct segment_writer {
	struct segment_destination destination;
	int notify_fd;
	pthread_t thread;

	/* The thread's alone. */
	struct segment_file file;
	struct segment_contents synced, unsynced; /* what the open segment has committed */

	pthread_mutex_t lock;
	pthread_cond_t submitted, written;
	struct segment_batch *queue;
	uint64_t n_submitted, n_finished;
	bool closing;
	bool latest_was_not_made;
	struct segment_writer_status status;
	struct segment_casualties casualties;
	struct buffer spare;
};

static void clear_contents(struct segment_contents *contents)
{
	buffer_done(&contents->gaps);
	*contents = (struct segment_contents){};
}

static void move_contents(struct segment_contents *to, struct segment_contents *from)
{
	if (!from->serial)
		return;
	if (!to->serial)
		to->start_ns = from->start_ns;
	to->serial = from->serial;
	to->end_ns = from->end_ns;
	to->samples += from->samples;
	to->lost += from->lost;
	if (from->gaps.size)
		buffer_add(&to->gaps, from->gaps.data, from->gaps.size);
	clear_contents(from);
}

static void forget_segment(struct segment_writer *w)
{
	clear_contents(&w->synced);
	clear_contents(&w->unsynced);
}

static void account_for_success(struct segment_writer *w, struct segment_batch *batch)
{
	move_contents(&w->unsynced, &batch->contents);
	if (batch->ending != SEGMENT_COMMIT)
		move_contents(&w->synced, &w->unsynced);
	w->status.written_bytes += batch->file.bytes.size;
	w->status.n_sealed += batch->ending == SEGMENT_SEAL;
	memcpy(w->status.segment, w->file.name, sizeof(w->status.segment));
}

static void account_for_failure(struct segment_writer *w, struct segment_batch *batch, int cause)
{
	struct segment_contents *casualties = &w->casualties.contents;

	if (w->file.size == 0)
		move_contents(casualties, &w->synced);
	if (w->file.size < batch->file.offset)
		move_contents(casualties, &w->unsynced);
	move_contents(casualties, &batch->contents);
	w->casualties.cause = cause;
	forget_segment(w);
}

static void account(struct segment_writer *w, struct segment_batch *batch, const struct error *err)
{
	w->status.queued_bytes -= batch->file.bytes.capacity;
	w->status.error = *err;
	if (batch->file.offset == 0)
		forget_segment(w);
	if (err->code == 0)
		account_for_success(w, batch);
	else
		account_for_failure(w, batch, err->code);
}

/* Takes the buffer, and leaves in its place the one to free. */
static void keep_spare(struct segment_writer *w, struct buffer *written)
{
	struct buffer older = w->spare;

	w->spare = (struct buffer){ .data = written->data, .capacity = written->capacity };
	*written = older;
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
		if (batch->file.bytes.size >= WORTH_REUSE_BYTES)
			keep_spare(w, &batch->file.bytes);
		w->n_finished++;
		pthread_cond_broadcast(&w->written);
		pthread_mutex_unlock(&w->lock);

		if (batch->ending == SEGMENT_SEAL || err.code)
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
	forget_segment(writer);
	buffer_done(&writer->casualties.contents.gaps);
	buffer_done(&writer->spare);
	free(writer);
}

void segment_writer_submit(struct segment_writer *writer, struct segment_batch *batch)
{
	pthread_mutex_lock(&writer->lock);
	DL_APPEND(writer->queue, batch);
	writer->status.queued_bytes += batch->file.bytes.capacity;
	writer->n_submitted++;
	writer->latest_was_not_made = false;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->submitted);
}

void segment_writer_note_no_memory(struct segment_writer *writer)
{
	LOCK_SCOPE(&writer->lock);

	writer->latest_was_not_made = true;
	eventfd_write(writer->notify_fd, 1);
}

void segment_writer_take_spare(struct segment_writer *writer, struct buffer *empty)
{
	LOCK_SCOPE(&writer->lock);

	buffer_done(empty);
	*empty = writer->spare;
	writer->spare = (struct buffer){};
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
	if (writer->latest_was_not_made)
		error_oom(&ret->error);
}

bool segment_writer_take_casualties(struct segment_writer *writer, struct segment_casualties *ret)
{
	LOCK_SCOPE(&writer->lock);

	if (!writer->casualties.contents.serial)
		return false;
	*ret = writer->casualties;
	writer->casualties = (struct segment_casualties){};
	return true;
}
