/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/sample_writer.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "capture/ring_merge.h"
#include "capture/sampler.h"
#include "event/event.h"
#include "process/jit_names.h"
#include "process/proc_scan.h"
#include "unwind/unwinder.h"

#define NO_THREAD UINT32_MAX /* a task that has all but exited */

/* One sample on its way. */
struct draft {
	struct sample_writer *writer;
	const struct sample *sample;
	const struct perf_event_attr *attr;
	struct thread *thread;
	bool may_wait;
	uint64_t ip, period;
	size_t n_kernel; /* entries of the chain before PERF_CONTEXT_USER */
	const uint64_t *frames; /* the user's */
	size_t n_frames;
	enum {
		STACK_AS_GIVEN,
		STACK_WHOLE,
		STACK_CUT
	} stack;
	bool unnamed;
};

/* Idle samples in an interrupt are real work, which the kernel's exclude_idle would drop too. */
static bool is_idle(const struct sample_writer *w, const struct sample *sample,
		    const struct perf_event_attr *attr)
{
	const struct kernel_map *kernel = &w->context->kernel;
	bool measures_time =
		sampler_is_clock(attr) || (attr->type == PERF_TYPE_HARDWARE &&
					   (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES);

	if (!measures_time)
		return false;
	if (sample->chain_length == 0 || w->in_pid_namespace || !kernel->hard_irq.start)
		return address_range_has(&kernel->idle, sample->head->ip);
	for (size_t i = 0; i < sample->chain_length; i++)
		if (address_range_has(&kernel->hard_irq, sample->chain[i]) ||
		    address_range_has(&kernel->soft_irq, sample->chain[i]))
			return false;
	return true;
}

static bool is_in_unit(const struct cgroup *cgroup, const char *unit)
{
	for (const char *at = cgroup ? strchr(cgroup->path, '/') : NULL; at;
	     at = strchr(at + 1, '/')) {
		const char *rest = text_after(at + 1, unit);

		if (rest && (*rest == '/' || *rest == '\0'))
			return true;
	}
	return false;
}

bool sample_writer_knows_unit(const struct sample_writer *w)
{
	for (const struct cgroup *cgroup = w->context->cgroups.cgroups; cgroup;
	     cgroup = cgroup->hh.next)
		if (is_in_unit(cgroup, w->unit))
			return true;
	return false;
}

static struct thread *find_new_thread(struct sample_writer *w, const struct sample_head *head)
{
	struct process_table *table = &w->context->processes;
	struct thread *thread;

	if (head->tid == NO_THREAD || head->pid == NO_THREAD)
		return NULL;
	if (head->tid != 0)
		return proc_scan_thread(table, head->pid, head->tid, head->time_ns);
	thread = process_table_ensure(table, 0, 0);
	if (thread)
		thread_rename(thread, w->in_pid_namespace ? "[outside]" : "swapper");
	return thread;
}

static inline struct thread *find_thread(struct sample_writer *w, const struct sample_head *head)
{
	struct thread *thread = process_table_find(&w->context->processes, head->tid);

	if (unlikely(!thread || thread->process->pid != head->pid || thread->doubted))
		thread = find_new_thread(w, head);
	return thread;
}

static inline void note_kernel_frame(struct context *context, uint64_t address)
{
	if (unlikely(!address_range_has(&context->kernel.text, address)) &&
	    address < PERF_CONTEXT_MAX)
		context_write_kernel_code(context, address);
}

/* Also finds where the kernel's part of the chain ends. */
static inline void note_kernel_frames(struct draft *d)
{
	const struct sample *sample = d->sample;
	struct context *context = d->writer->context;
	size_t i = 0;

	for (; i < sample->chain_length && sample->chain[i] != PERF_CONTEXT_USER; i++)
		note_kernel_frame(context, sample->chain[i]);
	d->n_kernel = i;
	i += i < sample->chain_length;
	d->frames = sample->chain + i;
	d->n_frames = sample->chain_length - i;
}

static enum mapped_file_state load_file(const struct draft *d, struct mapping *mapping)
{
	enum mapped_file_state state = mapped_file_load(&d->writer->context->files, mapping,
							d->thread->process->pid, d->thread->tid);

	return state == MAPPED_FILE_PENDING && !d->may_wait ? MAPPED_FILE_MISSING : state;
}

/* False if the sample has to wait. */
static bool note_mapping(struct draft *d, struct mapping *mapping)
{
	enum mapped_file_state state = load_file(d, mapping);

	if (state == MAPPED_FILE_PENDING)
		return false;
	d->unnamed |= state == MAPPED_FILE_MISSING;
	context_write_mapping(d->writer->context, d->thread, mapping, state);
	return true;
}

/*
 * Also ends the frames before the first caller that lies in no code. Without frame pointers the
 * kernel's walk strays into data, and that could be a secret.
 */
static inline bool note_user_frames(struct draft *d, const uint64_t *frames, size_t *n_frames)
{
	uint32_t serial = d->writer->context->segmenter->serial;
	uint64_t start = 0, length = 0;

	for (size_t i = 0, n = *n_frames; i < n; i++) {
		struct mapping *mapping;

		if (likely(frames[i] - start < length))
			continue;
		mapping = address_space_find(&d->thread->process->space, frames[i]);
		if (!mapping) {
			*n_frames = MAX(i, 1);
			break;
		}
		if (unlikely(mapping->serial != serial) && !note_mapping(d, mapping))
			return false;
		start = mapping->start;
		length = mapping->end - start;
	}
	return true;
}

static enum unwind_lookup find_jit_rules(const struct draft *d, uint64_t address,
					 struct unwind_region *region)
{
	struct jit_process *follower = d->thread->process->jit.follower;
	uint64_t time_ns = d->sample->head->time_ns;

	if (!follower)
		return UNWIND_REGION_FOUND;
	if (d->may_wait && !jit_process_is_current(follower, time_ns))
		return UNWIND_REGION_PENDING;
	jit_process_find_rules(follower, address, time_ns, region);
	return UNWIND_REGION_FOUND;
}

static enum unwind_lookup find_region(void *context, uint64_t address, struct unwind_region *ret)
{
	const struct draft *d = context;
	struct mapping *mapping = address_space_find(&d->thread->process->space, address);

	if (!mapping)
		return UNWIND_REGION_NONE;
	*ret = (struct unwind_region){ mapping->start, mapping->end,
				       .file_offset = mapping->file_offset };
	switch (load_file(d, mapping)) {
	case MAPPED_FILE_READY:
		ret->table = mapping->file->binary->table;
		return ret->table ? UNWIND_REGION_FOUND : UNWIND_REGION_UNREADABLE;
	case MAPPED_FILE_NO_ELF:
		return find_jit_rules(d, address, ret);
	case MAPPED_FILE_PENDING:
		return UNWIND_REGION_PENDING;
	default:
		return UNWIND_REGION_UNREADABLE;
	}
}

/* Within execve() the registers still show the old program, when its code and stack are gone. */
static bool is_between_programs(const struct draft *d)
{
	return d->sample->stack_size == 0 && d->n_kernel > 0 && d->n_frames == 1 &&
	       !address_space_find(&d->thread->process->space, d->frames[0]);
}

static bool unwind(struct draft *d)
{
	const struct sample *sample = d->sample;
	const struct unwind_space space = { .find = find_region, .context = d };
	struct unwind_gap gap = {};
	struct unwind_input input = {
		.abi = sample->abi,
		.registers = sample->registers,
		.stack = sample->stack,
		.stack_size = sample->stack_size,
		.kernel_chain = d->frames,
		.kernel_chain_length = d->n_frames,
		.gap = &gap,
	};
	enum unwind_result result = unwinder_walk(d->writer->unwinder, &input, &space,
						  d->writer->frames, MAX_USER_FRAMES, &d->n_frames);

	if (unlikely(result == UNWIND_CUT))
		input.interrupted_stack = stack_gaps_mend(&d->writer->gaps, d->thread, sample,
							  d->attr->sample_stack_user, &gap);
	if (input.interrupted_stack)
		result = unwinder_walk(d->writer->unwinder, &input, &space, d->writer->frames,
				       MAX_USER_FRAMES, &d->n_frames);
	d->frames = d->writer->frames;
	d->stack = result == UNWIND_WHOLE ? STACK_WHOLE : STACK_CUT;
	if (unlikely(is_between_programs(d))) {
		d->n_frames = 0;
		d->stack = STACK_AS_GIVEN;
	}
	return result != UNWIND_PENDING;
}

static inline bool note_user_part(struct draft *d)
{
	const struct sample_head *head = d->sample->head;
	struct context *context = d->writer->context;
	uint32_t serial = context->segmenter->serial;

	if (unlikely(d->thread->serial != serial))
		context_write_thread(context, d->thread);
	if (d->sample->abi != PERF_SAMPLE_REGS_ABI_NONE && !unwind(d))
		return false;
	if (!note_user_frames(d, d->frames, &d->n_frames))
		return false;
	if (d->stack == STACK_CUT && d->thread->process->stack_cut_serial != serial)
		context_write_stack_cut(context, d->thread);

	/* The sampled address is not in the chain if there is none, or if it is a precise one. */
	if ((head->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
		note_kernel_frame(context, head->ip);
	else if (d->n_frames == 0 || d->frames[0] != head->ip)
		return note_user_frames(d, &head->ip, &(size_t){ 1 });
	return true;
}

/* False if the sample has to wait. */
static bool place_jit_frames(struct draft *d)
{
	struct sample_writer *w = d->writer;
	uint64_t time_ns = d->sample->head->time_ns;
	bool leaf_is_ip = d->n_frames > 0 && d->frames[0] == d->ip;

	if (d->may_wait && !jit_process_is_current(d->thread->process->jit.follower, time_ns))
		return false;
	d->n_frames = MIN(d->n_frames, ARRAY_SIZE(w->frames));
	for (size_t i = 0; i < d->n_frames; i++)
		w->frames[i] =
			context_place_jit_frame(w->context, d->thread, d->frames[i], time_ns);
	d->frames = w->frames;
	d->ip = leaf_is_ip ? d->frames[0] :
			     context_place_jit_frame(w->context, d->thread, d->ip, time_ns);
	return true;
}

static inline uint64_t *copy_words(uint64_t *to, const void *from, size_t count)
{
	return count ? mempcpy(to, from, count * sizeof(*to)) : to;
}

static inline uint64_t *encode_chain(const struct draft *d, uint64_t *out, size_t room)
{
	uint64_t *length = out++;

	out = copy_words(out, d->sample->chain, d->n_kernel);
	if (d->n_frames > 0 && room >= d->n_kernel + 4) {
		*out++ = PERF_CONTEXT_USER;
		out = copy_words(out, d->frames, MIN(d->n_frames, room - d->n_kernel - 3));
		if (d->stack == STACK_CUT)
			*out++ = STACK_CUT_FRAME;
	}
	*length = out - length - 1;
	return out;
}

static inline void encode(const struct draft *d, size_t event)
{
	const struct perf_event_attr *attr = d->attr;
	const struct sample *sample = d->sample;
	struct segmenter *segmenter = d->writer->context->segmenter;
	struct sample_head *head = segmenter_next(segmenter);
	uint64_t *out = (uint64_t *)(head + 1);
	size_t raw_words = sample->raw_size / 8, fixed_words = sizeof(*head) / 8 + 2 + raw_words;

	*head = *sample->head;
	head->id = event + 1;
	head->ip = d->ip;
	/* A straggler must not come before the records that were just written for it. */
	head->time_ns = MAX(head->time_ns, segmenter->time_ns);
	if (attr->sample_type & PERF_SAMPLE_PERIOD)
		*out++ = d->period;
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		out = encode_chain(d, out, UINT16_MAX / 8 - MIN(fixed_words, UINT16_MAX / 8));
	out = copy_words(out, sample->raw, raw_words);
	*out++ = sample->cgroup;
	head->header.size = (uint8_t *)out - (uint8_t *)head;

	segmenter_add_samples(segmenter, 1, head->header.size, head->time_ns);
	/* A repeat must count for the same, and JIT code can change its name between the two. */
	if (d->frames != d->writer->frames && !d->unnamed && d->period == sample->period)
		d->writer->repeatable = head;
}

static inline void count_stored(const struct draft *d)
{
	struct tally *tally = d->writer->tally;

	tally->samples++;
	tally->whole_stacks += d->stack == STACK_WHOLE;
	tally->cut_stacks += d->stack == STACK_CUT;
	tally->unnamed += d->unnamed;
}

bool sample_writer_write(struct sample_writer *w, const struct sample *sample, size_t event,
			 bool may_wait)
{
	const struct perf_event_attr *attr = &w->events->events[event].attr;
	const struct sample_head *head = sample->head;
	struct draft d = {
		.writer = w, .sample = sample, .attr = attr, .may_wait = may_wait, .ip = head->ip
	};
	struct context *context = w->context;
	struct segmenter *segmenter = context->segmenter;
	struct cgroup *cgroup;

	w->repeatable = NULL;
	if (head->tid == 0 && is_idle(w, sample, attr)) {
		w->tally->idle++;
		return true;
	}
	cgroup = cgroup_table_find(&context->cgroups, sample->cgroup, head->time_ns);
	if (w->unit && !is_in_unit(cgroup, w->unit)) {
		w->tally->other_units++;
		return true;
	}
	d.period = sample->period;
	if (unlikely(w->rate.changed_ns) && d.period) {
		d.period = rate_scale_weigh(&w->rate, w->events, event, sample);
		w->tally->thinned += d.period == 0;
		if (d.period == 0)
			return true;
	}
	segmenter_advance(segmenter, ring_merge_floor_ns(head->time_ns));
	if (!segmenter_admit(segmenter)) {
		segmenter_add_lost(segmenter, 1);
		return true;
	}

	if (unlikely(context->kernel_serial != segmenter->serial))
		context_write_kernel(context);
	if (cgroup && unlikely(cgroup->serial != segmenter->serial))
		context_write_cgroup(context, cgroup);
	note_kernel_frames(&d);
	d.thread = find_thread(w, head);
	if (!d.thread)
		d.n_frames = 0;
	else if (!note_user_part(&d) ||
		 (unlikely(d.thread->process->jit.serial == segmenter->serial) &&
		  !place_jit_frames(&d)))
		return false;
	else
		d.thread->seen_ns = head->time_ns;

	encode(&d, event);
	count_stored(&d);
	return true;
}

size_t sample_writer_repeat(struct sample_writer *w, const struct perf_event_header *first,
			    size_t count)
{
	struct segmenter *segmenter = w->context->segmenter;
	const struct sample_head *stored = take_ptr(w->repeatable);
	uint64_t *out = segmenter_next(segmenter), time_ns = segmenter->time_ns;
	size_t n_words, stride = first->size;

	/* After a flush the compressor may have started over, and be about to reuse its place. */
	if (!stored || (const uint8_t *)stored + stored->header.size != (uint8_t *)out)
		return 0;
	n_words = stored->header.size / 8;
	count = MIN(count, segmenter_room_bytes(segmenter) / stored->header.size);

	compressor_expect_repeats(&segmenter->encoder.records, count, n_words * 8,
				  offsetof(struct sample_head, time_ns));
	for (size_t i = 0; i < count; i++, out += n_words) {
		const struct sample_head *repeat =
			(const void *)((const uint8_t *)first + i * stride);

		memcpy(out, stored, n_words * 8);
		((struct sample_head *)out)->time_ns = time_ns = MAX(repeat->time_ns, time_ns);
	}
	w->tally->samples += count;
	segmenter_add_samples(segmenter, count, count * n_words * 8, time_ns);
	return count;
}
