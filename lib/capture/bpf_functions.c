/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Without libbpf or the heap: every host runs this, and they would triple the opener's memory. */
#include "capture/bpf_functions.h"

#include <endian.h>
#include <linux/btf.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "capture/bpf_call.h"

#define MAX_FUNCTIONS 256 /* the kernel's limit for one program */
#define MAX_BTF_BYTES (16 * MIB) /* likewise */

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t lengths[MAX_FUNCTIONS];
	uint64_t tags_be[MAX_FUNCTIONS];
	struct bpf_func_info types[MAX_FUNCTIONS];
};

static int read_info(enum bpf_cmd open_by_id, uint32_t id, void *info, size_t size)
{
	_cleanup_close_ int fd = BPF_CALL_WITH(open_by_id, start_id, id);
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.info.bpf_fd = fd;
	attr.info.info_len = size;
	attr.info.info = (uintptr_t)info;
	return fd < 0 ? fd : bpf_call(BPF_OBJ_GET_INFO_BY_FD, &attr);
}

static int read_program(uint32_t id, struct program *p)
{
	*p = (struct program){
		.info = {
			.jited_ksyms = (uintptr_t)p->starts,
			.nr_jited_ksyms = MAX_FUNCTIONS,
			.jited_func_lens = (uintptr_t)p->lengths,
			.nr_jited_func_lens = MAX_FUNCTIONS,
			.prog_tags = (uintptr_t)p->tags_be,
			.nr_prog_tags = MAX_FUNCTIONS,
			.func_info = (uintptr_t)p->types,
			.nr_func_info = MAX_FUNCTIONS,
			.func_info_rec_size = sizeof(*p->types),
		},
	};
	return read_info(BPF_PROG_GET_FD_BY_ID, id, &p->info, sizeof(p->info));
}

/* Returns the offset of its name. A kind that is newer than this code overruns the cursor. */
static uint32_t take_type(struct cursor *types)
{
	static const struct {
		uint8_t once, for_each_member;
	} words[] = {
		[BTF_KIND_INT] = { 1, 0 },	[BTF_KIND_ARRAY] = { 3, 0 },
		[BTF_KIND_STRUCT] = { 0, 3 },	[BTF_KIND_UNION] = { 0, 3 },
		[BTF_KIND_ENUM] = { 0, 2 },	[BTF_KIND_FUNC_PROTO] = { 0, 2 },
		[BTF_KIND_VAR] = { 1, 0 },	[BTF_KIND_DATASEC] = { 0, 3 },
		[BTF_KIND_DECL_TAG] = { 1, 0 }, [BTF_KIND_ENUM64] = { 0, 3 },
	};
	struct btf_type type = {};
	size_t kind;

	cursor_copy(types, &type, sizeof(type));
	kind = BTF_INFO_KIND(type.info);
	if (kind < ARRAY_SIZE(words))
		cursor_array(types,
			     words[kind].once +
				     words[kind].for_each_member * BTF_INFO_VLEN(type.info),
			     sizeof(uint32_t));
	else
		types->overrun = true;
	return type.name_off;
}

/* NULL if the BTF does not have it. */
static const char *name_of_type(struct cursor btf, uint32_t type_id)
{
	struct cursor types = btf, names = btf;
	struct btf_header header = {};
	uint32_t name_offset = 0;
	const char *name;

	cursor_copy(&btf, &header, sizeof(header));
	cursor_bytes(&types, (size_t)header.hdr_len + header.type_off);
	for (uint32_t id = 1; id <= type_id && !types.overrun; id++)
		name_offset = take_type(&types);
	cursor_bytes(&names, (size_t)header.hdr_len + header.str_off + name_offset);
	name = cursor_string(&names);
	return btf.overrun || types.overrun || names.overrun ? NULL : name;
}

/* Empty if the program has none. */
static struct cursor read_btf(const struct program *p, void *space)
{
	struct bpf_btf_info info = { .btf = (uintptr_t)space, .btf_size = MAX_BTF_BYTES };
	bool found = p->info.btf_id &&
		     read_info(BPF_BTF_GET_FD_BY_ID, p->info.btf_id, &info, sizeof(info)) == 0;

	return cursor_over(space, found ? MIN(info.btf_size, MAX_BTF_BYTES) : 0);
}

static void visit_program(const struct program *p, struct cursor btf, bpf_function_visitor *visit,
			  void *context)
{
	for (size_t i = 0; i < MIN(p->info.nr_jited_ksyms, MAX_FUNCTIONS); i++) {
		struct bpf_function function = { p->starts[i], be64toh(p->tags_be[i]),
						 .length = p->lengths[i] };
		/* The program's own name is cut to 15 characters. */
		const char *name = name_of_type(btf, p->types[i].type_id) ?: p->info.name;

		memcpy(function.name, name, strnlen(name, sizeof(function.name) - 1));
		if (function.start && function.length)
			visit(context, &function);
	}
}

void bpf_functions_visit(bpf_function_visitor *visit, void *context)
{
	void *space = mmap(NULL, MAX_BTF_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct program program;
	union bpf_attr attr;

	if (space == MAP_FAILED)
		return;
	madvise(space, MAX_BTF_BYTES, MADV_NOHUGEPAGE);
	memset(&attr, 0, sizeof(attr));
	for (; bpf_call(BPF_PROG_GET_NEXT_ID, &attr) == 0; attr.start_id = attr.next_id)
		if (read_program(attr.next_id, &program) == 0)
			visit_program(&program, read_btf(&program, space), visit, context);
	munmap(space, MAX_BTF_BYTES);
}
