/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Times each stay of a thread off its CPU. Only when a wait ends is it known to be worth a record,
 * so that is when the stacks are taken: they have not changed since it began.
 */
#include "owner.h"

#include <bpf/bpf_tracing.h>
#include <linux/errno.h>

#define PAGE_BYTES 4096 /* or more */
#define MAX_PIECES (OFF_CPU_MAX_STACK_BYTES / OFF_CPU_PIECE_BYTES)
#define MAX_LOCK_TRIES 2000
/* Records may run this far ahead of the rate cap. Beyond it, each step halves the chance of one. */
#define BURST_NS 250000000
#define BURST_STEP_NS 25000000
#define MAX_HALVINGS 30

/* The kernel lends its tracing helpers only to programs that may be used under the GPL. */
char program_license[] SEC("license") = "GPL";

struct wait {
	/* Where its unreported part begins, or 0 on a CPU. Who changes it reports up to there. */
	__u64 since_ns;
	__u64 woken_ns; /* 0 while it is blocked */
	__u32 cpu;
	bool is_idle; /* a kernel thread without work, which waits for nothing */
};

/* A thread is followed if it has an entry. None is allocated under the scheduler's locks. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct wait);
} waits SEC(".maps");

struct weights {
	__u64 blocked_ns, runnable_ns;
};

/*
 * Scratch space that takes a wait from one side of a context switch to the other. Nothing
 * can nest there, because no softirq, hardirq or NMI switches tasks and preemption is off. The
 * programs that can be interrupted, or run in an interrupt, never touch it. The record is then
 * built in place, in a reservation of the ring that is its writer's alone.
 */
struct handover {
	__u64 task; /* 0 if there is nothing to hand over */
	struct weights weights;
	struct owner owner;
	__u32 cpu;
	__s32 frames_bytes;
	__u64 frames[OFF_CPU_MAX_FRAMES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct handover);
} handovers SEC(".maps");

/*
 * The census may sleep as it copies a stack, and a reservation would hold up the ring meanwhile. No
 * other program touches this, and the owner takes one census at a time.
 */
struct draft {
	struct off_cpu_record record;
	__u8 stack[OFF_CPU_MAX_STACK_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct draft);
} drafts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, OFF_CPU_RING_BYTES);
} records SEC(".maps");

static __always_inline __u64 later(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

static __always_inline __u64 lesser(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline void count_lost(void)
{
	__sync_fetch_and_add(&controls.lost, 1);
}

static __always_inline void begin_wait(struct wait *wait, const struct task_struct *task,
				       bool preempted, __u64 now_ns)
{
	unsigned state = task->__state;

	wait->woken_ns = preempted || state == TASK_RUNNING ? now_ns : 0;
	wait->is_idle = task->flags & PF_KTHREAD &&
			(state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE;
	wait->cpu = bpf_get_smp_processor_id();
	wait->since_ns = state & TASK_DEAD ? 0 : now_ns;
}

static __always_inline struct weights measure(const struct wait *wait, __u64 since_ns, __u64 now_ns)
{
	__u64 start_ns = lesser(later(since_ns, controls.begin_ns), now_ns);
	__u64 woken_ns = lesser(later(wait->woken_ns ?: now_ns, start_ns), now_ns);

	return (struct weights){ wait->is_idle ? 0 : woken_ns - start_ns, now_ns - woken_ns };
}

static __always_inline bool has_weight(struct weights weights)
{
	return weights.blocked_ns || weights.runnable_ns;
}

/*
 * A time below the step is kept with the chance time/step and then weighs a step, so its expected
 * weight is the time itself, however the step moves. The step grows until the rate cap is met.
 */
static __always_inline struct weights draw(struct weights times, __u64 now_ns)
{
	__u64 ahead_ns = later(controls.due_ns, now_ns + BURST_NS) - (now_ns + BURST_NS);
	__u64 step_ns = settings.threshold_ns << lesser(ahead_ns / BURST_STEP_NS, MAX_HALVINGS);
	__u64 lot = ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % step_ns;

	return (struct weights){
		.blocked_ns = lot < times.blocked_ns ? later(times.blocked_ns, step_ns) : 0,
		.runnable_ns = lot < times.runnable_ns ? later(times.runnable_ns, step_ns) : 0,
	};
}

static __always_inline void charge_rate_cap(__u64 now_ns)
{
	if (controls.due_ns < now_ns)
		controls.due_ns = now_ns;
	__sync_fetch_and_add(&controls.due_ns, controls.spacing_ns);
}

/* The kernel's stack is taken here, where it is just as a census finds it. */
static __always_inline void end_wait(struct wait *wait, struct task_struct *task, __u64 now_ns)
{
	__u64 since_ns = __sync_lock_test_and_set(&wait->since_ns, 0);
	struct weights weights = draw(measure(wait, since_ns ?: now_ns, now_ns), now_ns);
	struct handover *handover;

	if (!has_weight(weights))
		return;
	handover = bpf_map_lookup_elem(&handovers, &(__u32){ 0 });
	if (!handover || !find_owner(task, &handover->owner))
		return;
	if (handover->task)
		count_lost();
	charge_rate_cap(now_ns);
	handover->task = (__u64)task;
	handover->weights = weights;
	handover->cpu = wait->cpu;
	handover->frames_bytes =
		(__s32)bpf_get_task_stack(task, handover->frames, sizeof(handover->frames), 0);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(perfkeep_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	struct wait *wait = bpf_task_storage_get(&waits, prev, NULL, 0);
	__u64 now_ns = wait ? bpf_ktime_get_ns() : 0;

	if (wait)
		begin_wait(wait, prev, preempted, now_ns);
	wait = bpf_task_storage_get(&waits, next, NULL, 0);
	if (wait)
		end_wait(wait, next, now_ns ?: bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(perfkeep_wakeup, struct task_struct *task)
{
	struct wait *wait = bpf_task_storage_get(&waits, task, NULL, 0);

	if (wait && !wait->woken_ns)
		wait->woken_ns = bpf_ktime_get_ns();
	return 0;
}

static __always_inline struct wait *follow(struct task_struct *task)
{
	struct wait *wait =
		bpf_task_storage_get(&waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!wait)
		count_lost();
	return wait;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(perfkeep_fork, struct task_struct *child)
{
	struct wait *wait;

	if (follows_processes() &&
	    !bpf_task_storage_get(&waits, bpf_get_current_task_btf(), NULL, 0))
		return 0;
	wait = follow(child);
	if (wait)
		begin_wait(wait, child, true, bpf_ktime_get_ns());
	return 0;
}

/* The part of a user stack that is to be copied. */
struct span {
	__u64 start, end;
};

/* Empty for a thread that never runs user code. */
static __always_inline struct span stack_span(struct task_struct *task)
{
	const __u64 *registers = (const __u64 *)bpf_task_pt_regs(task);
	__u64 sp = 0, start;

	if (!BPF_CORE_READ(task, mm) || task->flags & PF_KTHREAD)
		return (struct span){};
	bpf_probe_read_kernel(&sp, sizeof(sp), registers + settings.sp_word);
	start = sp & ~(OFF_CPU_PIECE_BYTES - 1ULL);
	return (struct span){ start, sp ? start + settings.stack_bytes : 0 };
}

static __always_inline __u32 copy_own_stack(struct bpf_dynptr *space, struct span span)
{
	__u32 size = 0;

	for (int i = 0; i < MAX_PIECES; i++, size += OFF_CPU_PIECE_BYTES) {
		void *to = bpf_dynptr_data(space, sizeof(struct off_cpu_record) + size,
					   OFF_CPU_PIECE_BYTES);

		if (!to ||
		    bpf_probe_read_user(to, OFF_CPU_PIECE_BYTES, (const void *)(span.start + size)))
			break;
	}
	return size;
}

/* NULL if the ring is full. Either way the space must be submitted or discarded. */
static __always_inline struct off_cpu_record *reserve(struct bpf_dynptr *space, struct span span)
{
	__u32 stack_bytes = lesser(span.end - span.start, OFF_CPU_MAX_STACK_BYTES);

	bpf_ringbuf_reserve_dynptr(&records, sizeof(struct off_cpu_record) + stack_bytes, 0, space);
	return bpf_dynptr_data(space, 0, sizeof(struct off_cpu_record));
}

static __always_inline void describe(struct off_cpu_record *record, struct task_struct *task,
				     struct weights weights, struct owner owner, struct span span,
				     __u64 now_ns)
{
	record->time_ns = now_ns;
	record->blocked_ns = weights.blocked_ns;
	record->runnable_ns = weights.runnable_ns;
	record->cgroup = owner.cgroup;
	record->pid = owner.pid;
	record->tid = owner.tid;
	record->has_registers =
		span.start &&
		!bpf_probe_read_kernel(record->registers,
				       lesser(settings.register_words, OFF_CPU_MAX_REGISTERS) * 8,
				       (const void *)bpf_task_pt_regs(task));
}

static __always_inline bool ring_needs_reading(void)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > OFF_CPU_RING_BYTES / 4;
}

static __always_inline __u64 end_of_present_pages(struct span span)
{
	__u64 page = span.start;
	char byte;

	for (int i = 0; i <= OFF_CPU_MAX_STACK_BYTES / PAGE_BYTES && page < span.end; i++) {
		if (bpf_probe_read_user(&byte, 1, (const void *)page))
			break;
		page = (page | (PAGE_BYTES - 1)) + 1;
	}
	return lesser(page, span.end);
}

/* Just after a context switch, when the thread's own memory is in reach. */
static __always_inline int record_handover(void)
{
	struct handover *handover = bpf_map_lookup_elem(&handovers, &(__u32){ 0 });
	struct off_cpu_record *record;
	struct task_struct *task;
	struct bpf_dynptr space;
	struct span span;

	if (!handover || !handover->task)
		return 0;
	task = bpf_get_current_task_btf();
	span = stack_span(task);
	span.end = end_of_present_pages(span);
	record = reserve(&space, span);
	if (record && handover->task == bpf_get_current_task()) {
		describe(record, task, handover->weights, handover->owner, span,
			 bpf_ktime_get_ns());
		record->cpu = handover->cpu;
		record->n_frames =
			handover->frames_bytes > 0 ? (__u32)handover->frames_bytes / 8 : 0;
		bpf_probe_read_kernel(record->frames, sizeof(record->frames), handover->frames);
		record->stack_bytes = copy_own_stack(&space, span);
		bpf_ringbuf_submit_dynptr(&space, ring_needs_reading() ? BPF_RB_FORCE_WAKEUP :
									 BPF_RB_NO_WAKEUP);
	} else {
		bpf_ringbuf_discard_dynptr(&space, BPF_RB_NO_WAKEUP);
		count_lost();
	}
	handover->task = 0;
	return 0;
}

/* One of these two is loaded. Linux 6.12 does not have this tracepoint yet. */
SEC("tp_btf/sched_exit_tp")
int BPF_PROG(perfkeep_arrive)
{
	return record_handover();
}

/* Called for every switch while any perf event follows a thread, as those of our rings do. */
SEC("fentry/__perf_event_task_sched_in")
int BPF_PROG(perfkeep_sched_in)
{
	return record_handover();
}

struct stack_search {
	struct task_struct *task;
	__u64 address, mapping_end;
};

static long note_mapping(struct task_struct *task, struct vm_area_struct *mapping,
			 struct stack_search *search)
{
	search->mapping_end = mapping->vm_end;
	return 0;
}

static long try_search(__u32 attempt, struct stack_search *search)
{
	return bpf_find_vma(search->task, search->address, note_mapping, search, 0) != -EBUSY;
}

/* Copying waits for the lock on the mappings, which a hung process may hold. This only tries it. */
static __always_inline __u64 end_of_mapping(struct task_struct *task, struct span span)
{
	struct stack_search search = { task, span.start, span.start };

	if (span.end > span.start)
		bpf_loop(MAX_LOCK_TRIES, try_search, &search, 0);
	return lesser(search.mapping_end, span.end);
}

/* The field's width differs between kernels, and one for a single CPU has none. */
static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) ? BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) :
						     (__u64)task == bpf_get_current_task();
}

/* This may sleep for long. */
static __always_inline __u32 copy_other_stack(__u8 *to, struct task_struct *task, struct span span)
{
	__u32 size = 0;

	for (; size < OFF_CPU_MAX_STACK_BYTES && span.start + size < span.end;
	     size += OFF_CPU_PIECE_BYTES)
		if (bpf_copy_from_user_task(to + size, OFF_CPU_PIECE_BYTES,
					    (const void *)(span.start + size), task, 0))
			break;
	return size;
}

static __always_inline void split_wait(struct wait *wait, struct task_struct *task)
{
	__u64 since_ns = *(volatile __u64 *)&wait->since_ns, now_ns = bpf_ktime_get_ns();
	struct draft *draft = bpf_map_lookup_elem(&drafts, &(__u32){ 0 });
	struct off_cpu_record *record;
	struct owner owner;
	struct span span;
	long frames_bytes;
	__u32 stack_bytes;

	if (!draft || !since_ns || !has_weight(measure(wait, since_ns, now_ns)) ||
	    is_on_cpu(task) || task->__state & TASK_DEAD || !find_owner(task, &owner))
		return;
	span = stack_span(task);
	span.end = end_of_mapping(task, span);
	stack_bytes = copy_other_stack(draft->stack, task, span);

	record = &draft->record;
	record->stack_bytes = stack_bytes;
	record->cpu = wait->cpu;
	frames_bytes = bpf_get_task_stack(task, record->frames, sizeof(record->frames), 0);
	record->n_frames = frames_bytes > 0 ? (__u32)frames_bytes / 8 : 0;
	now_ns = bpf_ktime_get_ns();
	describe(record, task, measure(wait, since_ns, now_ns), owner, span, now_ns);

	/* If the thread has run meanwhile, the copy is torn, and it has reported the wait. */
	if (__sync_val_compare_and_swap(&wait->since_ns, since_ns, now_ns) == since_ns &&
	    bpf_ringbuf_output(&records, draft, sizeof(*record) + stack_bytes, BPF_RB_NO_WAKEUP))
		count_lost();
}

static __always_inline void adopt(struct task_struct *task)
{
	struct wait *wait;

	if (follows_processes() && !is_target(visible_number(BPF_CORE_READ(task, group_leader))))
		return;
	wait = follow(task);
	if (!wait || is_on_cpu(task) || settings.scope == OFF_CPU_COMMAND)
		return;
	begin_wait(wait, task, false, bpf_ktime_get_ns());
	wait->cpu = task->thread_info.cpu;
}

/* Visits every thread: follows those that are not yet, and records the waits so far. */
SEC("iter.s/task")
int perfkeep_census(struct bpf_iter__task *context);
int perfkeep_census(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct wait *wait;

	if (!task)
		return 0;
	wait = bpf_task_storage_get(&waits, task, NULL, 0);
	if (wait)
		split_wait(wait, task);
	else
		adopt(task);
	/* Any output ends the owner's read(), and the next one goes on from here. */
	if (ring_needs_reading())
		bpf_seq_write(context->meta->seq, &(char){ 0 }, 1);
	return 0;
}
