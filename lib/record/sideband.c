/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/sideband.h"

#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "process/proc_scan.h"

/* The body, or NULL if it does not fit. With ret_text, a string must follow it. */
static const void *body_of(const struct perf_event_header *record, size_t size,
			   const char **ret_text)
{
	struct cursor c = cursor_over(record + 1, record->size - sizeof(*record) -
							  sizeof(struct record_trailer));
	const void *body = cursor_bytes(&c, size);

	if (ret_text)
		*ret_text = cursor_string(&c);
	return c.overrun ? NULL : body;
}

/* Threads outside our pid namespace all come as 0, and cannot be told apart. */
static bool is_ours(uint32_t pid, uint32_t tid)
{
	return (int32_t)pid > 0 && (int32_t)tid > 0;
}

/* NULL unless the record is an MMAP2 that we can use. */
static const struct mmap2_body *locate(const struct context *context,
				       const struct perf_event_header *record,
				       struct file_locator *ret)
{
	const char *path = NULL;
	const struct mmap2_body *mmap =
		record->type == PERF_RECORD_MMAP2 ? body_of(record, sizeof(*mmap), &path) : NULL;

	if (!mmap || !is_ours(mmap->pid, mmap->tid) || mmap->start + mmap->length <= mmap->start)
		return NULL;
	*ret = (struct file_locator){
		.tid = mmap->tid,
		.start = mmap->start,
		.end = mmap->start + mmap->length,
		.mapped_ns = record_time_ns(record) + context->segmenter->wall_offset_ns,
		.path = path,
	};
	/* Some kernels hand us a build id in their place while another profiler asks for those. */
	if (!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		ret->device = makedev(mmap->major, mmap->minor);
		ret->inode = mmap->inode;
	}
	return mmap;
}

bool sideband_can_wait(void *userdata, const struct perf_event_header *record)
{
	struct context *context = userdata;
	struct file_locator where;

	return !locate(context, record, &where) ||
	       mapped_file_is_familiar(&context->files, &where, record_time_ns(record));
}

struct mapped_file *sideband_hold_file(struct context *context,
				       const struct perf_event_header *record)
{
	struct file_locator where;
	const struct mmap2_body *mmap = locate(context, record, &where);

	return mmap ? mapped_file_get(&context->files, mmap->pid, &where, record_time_ns(record)) :
		      NULL;
}

static void apply_mmap(struct process_table *table, const struct perf_event_header *record,
		       struct mapped_file *file)
{
	const struct mmap2_body *mmap = body_of(record, sizeof(*mmap), NULL);
	struct thread *thread =
		proc_scan_thread(table, mmap->pid, mmap->tid, record_time_ns(record));
	const struct mapping mapping = {
		.start = mmap->start,
		.end = mmap->start + mmap->length,
		.file_offset = mmap->file_offset,
		.file = file,
	};

	if (!thread)
		return;
	address_space_add(&thread->process->space, &mapping);
	process_table_follow_jit(table, thread->process, file, record_time_ns(record));
}

static void apply_comm(struct process_table *table, const struct perf_event_header *record)
{
	const char *name = NULL;
	const struct comm_body *comm = body_of(record, sizeof(*comm), &name);
	bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	struct thread *thread;

	if (!comm || !is_ours(comm->pid, comm->tid))
		return;
	thread = is_exec ? process_table_ensure(table, comm->pid, comm->tid) :
			   proc_scan_thread(table, comm->pid, comm->tid, record_time_ns(record));
	if (!thread)
		return;
	if (is_exec)
		process_table_exec(table, thread, record_time_ns(record));
	thread_rename(thread, name);
}

static void apply_task(struct process_table *table, const struct perf_event_header *record)
{
	const struct task_body *task = body_of(record, sizeof(*task), NULL);
	struct thread *thread;

	if (!task || !is_ours(task->pid, task->tid))
		return;
	if (record->type == PERF_RECORD_FORK) {
		if (is_ours(task->parent_pid, task->parent_tid)) {
			proc_scan_thread(table, task->parent_pid, task->parent_tid,
					 record_time_ns(record));
			process_table_fork(table, task);
		}
	} else if ((thread = process_table_find(table, task->tid))) {
		process_table_exit(table, thread, record_time_ns(record));
	}
}

void sideband_apply(struct context *context, const struct perf_event_header *record,
		    struct mapped_file *file)
{
	const struct ksymbol_body *symbol;
	const struct cgroup_body *cgroup;
	const char *text = NULL;

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		if (file)
			apply_mmap(&context->processes, record, file);
		break;
	case PERF_RECORD_COMM:
		apply_comm(&context->processes, record);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		apply_task(&context->processes, record);
		break;
	case PERF_RECORD_KSYMBOL:
		if ((symbol = body_of(record, sizeof(*symbol), &text)))
			context_apply_ksymbol(context, symbol, text);
		break;
	case PERF_RECORD_CGROUP:
		if ((cgroup = body_of(record, sizeof(*cgroup), &text)))
			cgroup_table_add(&context->cgroups, cgroup->id, text,
					 record_time_ns(record));
		break;
	default:
		break;
	}
}
