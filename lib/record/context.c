/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/context.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "process/jit_names.h"

#define MODULES_READ_INTERVAL_NS (100 * NS_PER_MS)

static void write_mmap(struct context *context, uint16_t cpu_mode, struct mmap2_body body,
		       const struct build_id *id, const char *path)
{
	uint16_t misc = cpu_mode;

	body.protection = PROT_READ | PROT_EXEC;
	body.flags = MAP_PRIVATE;
	if (id && id->size) {
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		body.build_id_size = id->size;
		memcpy(body.build_id, id->bytes, sizeof(body.build_id));
	}
	segmenter_add_record(context->segmenter, PERF_RECORD_MMAP2, misc, &body, sizeof(body),
			     path);
}

static void write_kernel_mmap(struct context *context, const struct address_range *range,
			      uint64_t offset, const struct build_id *id, const char *path)
{
	const struct mmap2_body body = {
		.pid = -1,
		.start = range->start,
		.length = range->end - range->start,
		.file_offset = offset,
	};

	write_mmap(context, PERF_RECORD_MISC_KERNEL, body, id, path);
}

/* All of them: perf shares out the names in kallsyms once, among the modules known by then. */
static void write_modules(struct context *context)
{
	for (size_t i = 0; i < context->kernel.modules.count; i++) {
		const struct kernel_region *module = &context->kernel.modules.items[i];

		if (module->path)
			write_kernel_mmap(context, &module->range, 0, &module->id, module->path);
	}
}

static bool refresh_modules(struct context *context)
{
	uint64_t now_ns = context->files.binaries.now_ns;

	if (now_ns - context->modules_read_ns < MODULES_READ_INTERVAL_NS)
		return false;
	context->modules_read_ns = now_ns;
	return kernel_map_refresh_modules(&context->kernel);
}

void context_write_kernel(struct context *context)
{
	const struct kernel_map *kernel = &context->kernel;
	struct segment_info *info = &context->segmenter->info;

	context->kernel_serial = context->segmenter->serial;
	if (!kernel->text.start)
		return;
	/* perf takes the offset for the address of _text, to undo KASLR. */
	write_kernel_mmap(context, &kernel->text, kernel->text.start, &kernel->id,
			  PERFDATA_KERNEL_PATH);
	refresh_modules(context);
	write_modules(context);

	archivist_keep_kernel(&context->archivist);
	if (kernel->id.size)
		segment_info_add_build_id(info, &kernel->id);
	if (info->kallsyms_id.size)
		segment_info_add_build_id(info, &info->kallsyms_id);
}

static void write_ksymbol(struct context *context, const struct kernel_region *symbol,
			  uint16_t flags)
{
	const struct ksymbol_body body = {
		.start = symbol->range.start,
		.length = symbol->range.end - symbol->range.start,
		.type = symbol->ksymbol_type,
		.flags = flags,
	};

	segmenter_add_record(context->segmenter, PERF_RECORD_KSYMBOL, 0, &body, sizeof(body),
			     symbol->name);
}

void context_write_kernel_code(struct context *context, uint64_t address)
{
	struct kernel_region *region = kernel_regions_find(&context->kernel.symbols, address);
	uint32_t serial = context->segmenter->serial;

	if (region) {
		if (region->serial != serial)
			write_ksymbol(context, region, 0);
		region->serial = serial;
		return;
	}

	region = kernel_regions_find(&context->kernel.modules, address);
	/* A new module may also lie where an unloaded one did. */
	if (context->kernel.text.start && (!region || region->serial != serial) &&
	    refresh_modules(context)) {
		write_modules(context);
		region = kernel_regions_find(&context->kernel.modules, address);
	}
	if (!region || region->serial == serial)
		return;
	region->serial = serial;
	if (region->path) {
		segment_info_add_build_id(&context->segmenter->info, &region->id);
		archivist_keep_module(&context->archivist, region);
	}
}

void context_apply_ksymbol(struct context *context, const struct ksymbol_body *symbol,
			   const char *name)
{
	struct kernel_region *old = kernel_regions_find(&context->kernel.symbols, symbol->start);

	if (old) {
		/* perf would go on giving the old name to whatever is put at the address next. */
		if (old->serial == context->segmenter->serial &&
		    segmenter_is_open(context->segmenter))
			write_ksymbol(context, old, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
		kernel_map_remove_symbol(&context->kernel, old);
	}
	if (!(symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		kernel_map_add_symbol(&context->kernel, symbol, name);
}

/* Makes perf forget whoever had the number before, without copying the parent's mappings. */
static void write_fork(struct context *context, uint32_t pid, uint32_t tid, uint32_t parent)
{
	const struct task_body body = { pid, parent, tid, parent, context->segmenter->time_ns };

	segmenter_add_record(context->segmenter, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC,
			     &body, sizeof(body), NULL);
}

static void write_comm(struct context *context, struct thread *thread)
{
	const struct comm_body body = { thread->process->pid, thread->tid };

	/* perf prints a name as it is, and would give a nameless thread its parent's. */
	_cleanup_free_ char *name = thread->comm[0] ? text_printable(thread->comm) : NULL;

	segmenter_add_record(context->segmenter, PERF_RECORD_COMM, 0, &body, sizeof(body),
			     name ?: "[unknown]");
	thread->serial = context->segmenter->serial;
}

void context_write_thread(struct context *context, struct thread *thread)
{
	struct process *process = thread->process;

	if (process->serial != context->segmenter->serial) {
		struct thread *leader = process_table_find(&context->processes, process->pid);

		process->serial = context->segmenter->serial;
		process->jit.planes_serial = 0;
		if (process->pid != 0)
			write_fork(context, process->pid, process->pid, process->parent_pid);
		if (leader && leader != thread && leader->process == process)
			write_comm(context, leader);
	}
	if (thread->tid != process->pid)
		write_fork(context, process->pid, thread->tid, process->pid);
	write_comm(context, thread);
}

void context_write_cgroup(struct context *context, struct cgroup *cgroup)
{
	const struct cgroup_body body = { cgroup->id };

	cgroup->serial = context->segmenter->serial;
	if (cgroup->path[0])
		segmenter_add_record(context->segmenter, PERF_RECORD_CGROUP, 0, &body, sizeof(body),
				     cgroup->path);
}

static void keep_binary(struct context *context, const struct thread *thread,
			const struct mapping *mapping)
{
	const struct file_locator where = mapped_file_locator(mapping, thread->tid);
	struct binary *binary = mapping->file->binary;

	if (binary->kept_serial == context->segmenter->serial)
		return;
	binary->kept_serial = context->segmenter->serial;
	segment_info_add_build_id(&context->segmenter->info, &binary->id);
	archivist_keep_binary(&context->archivist, binary,
			      binary_take_pin(&context->files.binaries, binary), &where);
}

/* Without an id, perf would name the frames from whatever file is at the path when it reads. */
static struct build_id id_of_no_build(const struct mapped_file *file)
{
	struct build_id id = { .size = BUILD_ID_MAX };

	memcpy(mempcpy(id.bytes, &file->device, sizeof(file->device)), &file->inode,
	       sizeof(file->inode));
	memset(id.bytes + BUILD_ID_MAX - 4, 0xff, 4);
	return id;
}

static void write_jit_mapping(struct context *context, const struct thread *thread, uint64_t start,
			      uint64_t length)
{
	const struct mmap2_body body = {
		.pid = thread->process->pid,
		.tid = thread->tid,
		.start = start,
		.length = length,
		.file_offset = start,
	};
	struct process_jit *jit = &thread->process->jit;

	if (jit->serial != context->segmenter->serial) {
		jit->serial = context->segmenter->serial;
		jit->id = jit_process_begin_segment(jit->follower);
		segment_info_add_build_id(&context->segmenter->info, &jit->id);
	}
	write_mmap(context, PERF_RECORD_MISC_USER, body, &jit->id, JIT_PATH);
}

uint64_t context_place_jit_frame(struct context *context, const struct thread *thread,
				 uint64_t address, uint64_t time_ns)
{
	struct process_jit *jit = &thread->process->jit;
	const struct mapping *mapping = address_space_find(&thread->process->space, address);

	if (!mapping || !mapping->is_jit)
		return address;
	address = jit_process_place(jit->follower, address, time_ns);
	if (address >= JIT_PLANES_START && jit->planes_serial != jit->serial) {
		jit->planes_serial = jit->serial;
		write_jit_mapping(context, thread, JIT_PLANES_START, JIT_PLANES_SIZE);
	}
	return address;
}

void context_write_mapping(struct context *context, const struct thread *thread,
			   struct mapping *mapping, enum mapped_file_state state)
{
	const struct mmap2_body body = {
		.pid = thread->process->pid,
		.tid = thread->tid,
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.file_offset = mapping->file_offset,
	};
	uint32_t serial = context->segmenter->serial;
	struct build_id id = {};

	mapping->is_jit = state == MAPPED_FILE_NO_ELF &&
			  process_table_follow_jit(&context->processes, thread->process,
						   mapping->file, context->segmenter->time_ns);
	if (mapping->is_jit) {
		mapping->serial = serial;
		write_jit_mapping(context, thread, body.start, body.length);
		return;
	}
	if (state == MAPPED_FILE_READY) {
		id = mapping->file->binary->id;
		keep_binary(context, thread, mapping);
	}
	if (state == MAPPED_FILE_READY || state == MAPPED_FILE_NO_ELF) {
		mapping->serial = serial;
	} else if (mapping->nameless_serial != serial) {
		mapping->nameless_serial = serial;
		id = id_of_no_build(mapping->file);
	} else {
		return;
	}
	write_mmap(context, PERF_RECORD_MISC_USER, body, &id, mapping->file->path);
}

void context_write_stack_cut(struct context *context, const struct thread *thread)
{
	const struct mmap2_body body = {
		.pid = thread->process->pid,
		.tid = thread->tid,
		.start = STACK_CUT_START,
		.length = STACK_CUT_START,
	};
	const struct build_id id = archivist_stack_cut_id();

	if (context->stack_cut_serial != context->segmenter->serial) {
		segment_info_add_build_id(&context->segmenter->info, &id);
		archivist_keep_stack_cut(&context->archivist);
	}
	context->stack_cut_serial = thread->process->stack_cut_serial = context->segmenter->serial;
	write_mmap(context, PERF_RECORD_MISC_USER, body, &id, PERFDATA_STACK_CUT_PATH);
}
