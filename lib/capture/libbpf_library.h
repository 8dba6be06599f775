/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libbpf_library.h: libbpf, loaded only for the moment that it is needed, to spare the memory. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#define FOR_EACH_LIBBPF_FUNCTION(X)     \
	X(bpf_link__fd)                 \
	X(bpf_map__fd)                  \
	X(bpf_obj_get_info_by_fd)       \
	X(bpf_object__attach_skeleton)  \
	X(bpf_object__destroy_skeleton) \
	X(bpf_object__detach_skeleton)  \
	X(bpf_object__load_skeleton)    \
	X(bpf_object__open_skeleton)    \
	X(bpf_prog_get_fd_by_id)        \
	X(bpf_prog_get_next_id)         \
	X(bpf_program__set_autoload)    \
	X(btf__free)                    \
	X(btf__load_from_kernel_by_id)  \
	X(btf__name_by_offset)          \
	X(btf__type_by_id)              \
	X(libbpf_find_vmlinux_btf_id)   \
	X(libbpf_set_print)

struct libbpf_functions {
#define DECLARE_LIBBPF_FUNCTION(function) __typeof__(function) *(function);
	FOR_EACH_LIBBPF_FUNCTION(DECLARE_LIBBPF_FUNCTION)
};

/* Valid during libbpf_use(). A global, because a skeleton's calls take no context. */
extern struct libbpf_functions libbpf;

/* Returns what the job does, or -ELIBACC without the library. One job runs at a time. */
int libbpf_use(int (*job)(void *context), void *context);
