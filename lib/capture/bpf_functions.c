/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/bpf_functions.h"

#include <endian.h>
#include <inttypes.h>

#include "base/capabilities.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "capture/libbpf_library.h"

#define MAX_FUNCTIONS 256 /* the kernel's limit for one program */

struct visit {
	bpf_function_visitor *visit;
	void *context;
};

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t lengths[MAX_FUNCTIONS];
	uint64_t tags_be[MAX_FUNCTIONS];
	struct bpf_func_info types[MAX_FUNCTIONS];
};

static int read_program(uint32_t id, struct program *p)
{
	_cleanup_close_ int fd = libbpf.bpf_prog_get_fd_by_id(id);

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
	return fd < 0 ? fd :
			libbpf.bpf_obj_get_info_by_fd(fd, &p->info, &(uint32_t){ sizeof(p->info) });
}

/* Without BTF there is only the program's own name, cut to 15 characters. */
static const char *function_name(const struct program *p, const struct btf *btf, size_t index)
{
	const struct btf_type *type = btf && index < p->info.nr_func_info ?
					      libbpf.btf__type_by_id(btf, p->types[index].type_id) :
					      NULL;

	return type ? libbpf.btf__name_by_offset(btf, type->name_off) : p->info.name;
}

static void visit_program(const struct program *p, const struct visit *v)
{
	struct btf *btf =
		p->info.btf_id ? libbpf.btf__load_from_kernel_by_id(p->info.btf_id) : NULL;

	for (size_t i = 0; i < MIN(p->info.nr_jited_ksyms, MAX_FUNCTIONS); i++) {
		struct bpf_function function = { .start = p->starts[i], .length = p->lengths[i] };
		const char *name = function_name(p, btf, i);

		snprintf(function.name, sizeof(function.name), "bpf_prog_%016" PRIx64 "%s%s",
			 be64toh(p->tags_be[i]), *name ? "_" : "", name);
		if (function.start && function.length)
			v->visit(v->context, &function);
	}
	libbpf.btf__free(btf);
}

static int visit_programs(void *visit)
{
	struct program program;

	for (uint32_t id = 0; libbpf.bpf_prog_get_next_id(id, &id) == 0;)
		if (read_program(id, &program) == 0)
			visit_program(&program, visit);
	return 0;
}

void bpf_functions_visit(bpf_function_visitor *visit, void *context)
{
	if (capability_held(CAP_SYS_ADMIN))
		libbpf_use(visit_programs, &(struct visit){ visit, context });
}
