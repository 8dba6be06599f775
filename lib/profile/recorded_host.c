/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/recorded_host.h"

#include <sys/utsname.h>

#include "base/error.h"
#include "base/text.h"
#include "process/file_locator.h"
#include "profile/jit_map.h"

/* Without build ids, only these names keep them from getting the symbols of this machine's. */
#define OTHER_KERNEL_NAME "[another kernel]"
#define OTHER_VDSO_NAME "[another vdso]"

#define ANONYMOUS_PATH "//anon"
#define BUILD_ID_HAS_SIZE (1 << 15) /* in the misc field of a build id's record */

static struct recorded_thread *add_thread(struct recorded_host *host, int32_t tid)
{
	return interned_value(interner_add(&host->threads, &tid, sizeof(tid)));
}

const struct recorded_thread *recorded_host_thread(const struct recorded_host *host, int32_t tid)
{
	return interned_value(interner_find(&host->threads, &tid, sizeof(tid)));
}

const char *recorded_host_cgroup(const struct recorded_host *host, uint64_t id)
{
	const char **path = interned_value(interner_find(&host->cgroups, &id, sizeof(id)));

	return path ? *path : NULL;
}

static struct build_id make_build_id(const uint8_t *bytes, size_t size)
{
	struct build_id id = { .size = MIN(size, BUILD_ID_MAX) };

	memcpy(id.bytes, bytes, id.size);
	return id;
}

static int apply_build_id(struct recorded_host *host, uint16_t misc, struct cursor body)
{
	const uint8_t *bytes;
	struct build_id *id;
	const char *path;

	cursor_u32(&body); /* a pid, which tells guests apart */
	bytes = cursor_bytes(&body, 24);
	path = cursor_string(&body);
	if (body.overrun)
		return 0;
	/* perf lists the kernel under the name of its vmlinux, if it found one. */
	if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
	    strstr(path, "vmlinux"))
		path = KERNEL_NAME;
	id = interned_value(interner_add(&host->build_ids, path, strlen(path)));
	if (!id)
		return -ENOMEM;
	*id = make_build_id(bytes, misc & BUILD_ID_HAS_SIZE ? bytes[BUILD_ID_MAX] : BUILD_ID_MAX);
	return 0;
}

static int apply_fork(struct recorded_host *host, uint16_t misc, struct cursor body)
{
	int32_t pid = (int32_t)cursor_u32(&body), parent_pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body), parent_tid = (int32_t)cursor_u32(&body);
	const struct recorded_thread *parent = recorded_host_thread(host, parent_tid);
	const struct recorded_thread *owner = recorded_host_thread(host, parent_pid);
	bool inherits_map = owner && pid == tid && !(misc & PERF_RECORD_MISC_FORK_EXEC);
	struct recorded_thread *thread, born = { .name = parent ? parent->name : NULL };

	if (body.overrun)
		return 0;
	thread = add_thread(host, tid);
	if (!thread)
		return -ENOMEM;
	born.map = inherits_map ? memory_map_share(owner->map) : NULL;
	memory_map_release(thread->map);
	*thread = born;
	return 0;
}

/* An exec keeps the old mappings: samples taken during it still have the old program's frames. */
static int apply_comm(struct recorded_host *host, struct cursor body)
{
	struct recorded_thread *thread;
	const char *name;
	int32_t tid;

	cursor_u32(&body);
	tid = (int32_t)cursor_u32(&body);
	name = cursor_string(&body);
	if (body.overrun)
		return 0;
	thread = add_thread(host, tid);
	if (!thread)
		return -ENOMEM;
	thread->name = frame_table_text(host->frames, name);
	return 0;
}

static struct binary *find_binary(struct recorded_host *host, enum binary_kind kind,
				  const char *path, struct build_id id)
{
	const struct build_id *listed =
		interned_value(interner_find(&host->build_ids, path, strlen(path)));

	return frame_table_binary(host->frames, kind, path, !id.size && listed ? listed : &id,
				  host->archive);
}

static int map_kernel_code(struct recorded_host *host, struct mapped_code *code, const char *path,
			   struct build_id id)
{
	const char *anchor = text_after(path, KERNEL_NAME);

	if (anchor) {
		host->kernel = find_binary(host, BINARY_KERNEL, KERNEL_NAME,
					   host->kallsyms_id.size ? host->kallsyms_id : id);
		if (host->kernel && host->kernel->id.size == 0 && host->other_release)
			host->kernel = find_binary(host, BINARY_KERNEL, OTHER_KERNEL_NAME, id);
		host->kernel_id = id.size || !host->kernel ? id : host->kernel->id;
		host->kernel_anchor = frame_table_text(host->frames, anchor);
		host->kernel_anchor_address = code->file_offset;
	}
	code->binary = anchor ? host->kernel : find_binary(host, BINARY_MODULE, path, id);
	return memory_map_add(&host->kernel_map, code, &host->last_version);
}

static int apply_mmap(struct recorded_host *host, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	int32_t pid = (int32_t)cursor_u32(&body);
	struct recorded_thread *process;
	struct mapped_code code = {};
	struct build_id id = {};
	char jit_path[32];
	const char *path;

	cursor_u32(&body);
	code.start = cursor_u64(&body);
	if (__builtin_add_overflow(code.start, cursor_u64(&body), &code.end))
		code.end = UINT64_MAX;
	code.file_offset = cursor_u64(&body);
	if (record->type == PERF_RECORD_MMAP2) {
		const uint8_t *identity = cursor_bytes(&body, 32); /* then come prot and flags */

		if (identity && (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
			id = make_build_id(identity + 4, identity[0]);
	}
	path = cursor_string(&body);
	if (body.overrun || (record->misc & PERF_RECORD_MISC_MMAP_DATA))
		return 0;

	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		return map_kernel_code(host, &code, path, id);
	if (text_equal(path, ANONYMOUS_PATH) && id.size == 0 && !host->from_perfkeep) {
		snprintf(jit_path, sizeof(jit_path), JIT_MAP_PATH_FORMAT, pid);
		path = jit_path;
		code.file_offset = code.start;
	}
	process = add_thread(host, pid);
	code.binary = find_binary(host, BINARY_USER, path, id);
	if (code.binary && code.binary->id.size == 0 && text_equal(path, VDSO_PATH) &&
	    (host->other_release || code.start <= UINT32_MAX))
		code.binary = find_binary(host, BINARY_USER, OTHER_VDSO_NAME, id);
	return process ? memory_map_add(&process->map, &code, &host->last_version) : -ENOMEM;
}

static int apply_ksymbol(struct recorded_host *host, struct cursor body)
{
	struct mapped_code code = { .start = cursor_u64(&body) };
	uint16_t type, flags;
	const char *name;

	code.end = code.start + cursor_u32(&body);
	type = cursor_u16(&body);
	flags = cursor_u16(&body);
	name = cursor_string(&body);
	if (body.overrun)
		return 0;
	if (!(flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)) {
		code.function = frame_table_text(host->frames, name);
		code.binary =
			find_binary(host, BINARY_KERNEL_JIT,
				    type == PERF_RECORD_KSYMBOL_TYPE_BPF ? "[bpf]" : KERNEL_NAME,
				    (struct build_id){});
	}
	return memory_map_add(&host->kernel_map, &code, &host->last_version);
}

static int apply_cgroup(struct recorded_host *host, struct cursor body)
{
	uint64_t id = cursor_u64(&body);
	const char *path = cursor_string(&body), **known;

	if (body.overrun)
		return 0;
	known = interned_value(interner_add(&host->cgroups, &id, sizeof(id)));
	if (!known)
		return -ENOMEM;
	*known = frame_table_text(host->frames, path);
	return 0;
}

static int apply(struct recorded_host *host, const struct perf_event_header *record)
{
	switch (record->type) {
	case PERF_RECORD_FORK:
		return apply_fork(host, record->misc, record_body(record));
	case PERF_RECORD_COMM:
		return apply_comm(host, record_body(record));
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(host, record);
	case PERF_RECORD_KSYMBOL:
		return apply_ksymbol(host, record_body(record));
	case PERF_RECORD_CGROUP:
		return apply_cgroup(host, record_body(record));
	case PERFDATA_RECORD_BUILD_ID:
		return apply_build_id(host, record->misc, record_body(record));
	default:
		return 0;
	}
}

int recorded_host_apply(struct recorded_host *host, const struct perf_event_header *record,
			struct error *err)
{
	int r = apply(host, record);

	if (r == -E2BIG)
		return error_say(err, r, "a process has more than %d mappings of code",
				 MEMORY_MAP_MAX_REGIONS);
	return r < 0 || host->frames->failed ? error_oom(err) : 0;
}

/* The feature section is a run of BUILD_ID records. */
static int read_build_ids(struct recorded_host *host, struct perfdata_input *input,
			  struct error *err)
{
	_cleanup_(buffer_done) struct buffer section = {};
	int r = perfdata_input_feature(input, PERFDATA_FEATURE_BUILD_ID, &section, err);

	if (r <= 0)
		return r;
	for (struct cursor c = cursor_over(section.data, section.size);;) {
		struct perf_event_header header;
		const void *body;

		cursor_copy(&c, &header, sizeof(header));
		body = cursor_bytes(&c, header.size - sizeof(header));
		if (c.overrun)
			return 0;
		if (apply_build_id(host, header.misc,
				   cursor_over(body, header.size - sizeof(header))))
			return error_oom(err);
	}
}

static bool is_of_other_release(struct perfdata_input *input)
{
	_cleanup_(buffer_done) struct buffer section = {};
	const char *release = perfdata_input_text(input, PERFDATA_FEATURE_OSRELEASE, &section);
	struct utsname running = {};

	uname(&running);
	return release && !text_equal(release, running.release);
}

int recorded_host_begin(struct recorded_host *host, struct perfdata_input *input,
			const char *archive, struct error *err)
{
	struct recorded_thread *idle;

	recorded_host_done(host);
	*host = (struct recorded_host){
		.frames = host->frames,
		.archive = archive ? frame_table_text(host->frames, archive) : NULL,
		.threads.value_size = sizeof(struct recorded_thread),
		.cgroups.value_size = sizeof(const char *),
		.build_ids.value_size = sizeof(struct build_id),
		.last_version = host->last_version,
		.from_perfkeep = perfdata_input_summary(input)->info.boot_id[0],
		.other_release = is_of_other_release(input),
		.kallsyms_id = perfdata_input_summary(input)->info.kallsyms_id,
	};
	idle = add_thread(host, 0);
	if (!idle)
		return error_oom(err);
	idle->name = frame_table_text(host->frames, "swapper");
	return read_build_ids(host, input, err);
}

void recorded_host_done(struct recorded_host *host)
{
	for (size_t i = 0; i < host->threads.count; i++) {
		struct recorded_thread *thread = interned_value(host->threads.items[i]);

		memory_map_release(thread->map);
	}
	interner_done(&host->threads);
	interner_done(&host->cgroups);
	interner_done(&host->build_ids);
	memory_map_release(take_ptr(host->kernel_map));
}
