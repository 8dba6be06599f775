/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "opener_child.h"

#include <fcntl.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/error.h"
#include "capture/perf_opener.h"
#include "opener_channel.h"

#define CHANNEL_FD 0

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##verdict)
#define LOAD_INT_ARGUMENT(index)           \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, \
		 offsetof(struct seccomp_data, args[index]) + (BYTE_ORDER == BIG_ENDIAN ? 4 : 0))
/* Not fatal: what libbpf and the C library try in passing differs between their versions. */
#define REFUSE RETURN(ERRNO | EPERM)
#define REQUIRE(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), REFUSE
#define FORBID_BITS(bits) BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1), REFUSE
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(ALLOW)

/* This program's ELF header, from the linker. */
extern const ElfW(Ehdr) program_header __asm__("__ehdr_start");

/* As linux/audit.h composes its AUDIT_ARCH_ values. */
static uint32_t own_architecture(void)
{
	return program_header.e_machine |
	       (program_header.e_ident[EI_CLASS] == ELFCLASS64 ? __AUDIT_ARCH_64BIT : 0) |
	       (program_header.e_ident[EI_DATA] == ELFDATA2LSB ? __AUDIT_ARCH_LE : 0);
}

static int restrict_system_calls(void)
{
	/* clang-format off */
	struct sock_filter rules[] = {
		LOAD(arch), REQUIRE(own_architecture()), LOAD(nr),
		ALLOW(recvmsg), ALLOW(sendmsg), ALLOW(perf_event_open), ALLOW(close),
		ALLOW(exit_group),
#ifdef __LP64__
		/* For BPF: to list its code, and to load and run libbpf. */
		ALLOW(bpf), ALLOW(brk), ALLOW(dup3), ALLOW(faccessat),
		ALLOW(faccessat2), ALLOW(fcntl), ALLOW(fstat), ALLOW(lseek), ALLOW(madvise),
		ALLOW(memfd_create), ALLOW(mmap), ALLOW(mprotect), ALLOW(mremap), ALLOW(munmap),
		ALLOW(read), ALLOW(uname),
#ifdef SYS_access
		ALLOW(access),
#endif
#ifdef SYS_newfstatat
		ALLOW(newfstatat),
#endif
		REQUIRE(SYS_openat), LOAD_INT_ARGUMENT(2),
		FORBID_BITS(O_ACCMODE | O_CREAT | O_TRUNC), RETURN(ALLOW),
#endif
		REFUSE,
	};
	/* clang-format on */
	const struct sock_fprog filter = { ARRAY_SIZE(rules), rules };

	/* Kernels can be built without seccomp, and valgrind and qemu-user lack it. */
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) < 0 && errno != ENOSYS)
		return negative_errno();
	return 0;
}

static int confine(void)
{
	sigset_t all;
	int r;

	/* A signal to the whole group must leave the daemon its opener until it has stopped. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "pk-opener");
	closefrom(CHANNEL_FD + 1);
	/* Without CAP_SYSLOG the kernel hides where BPF code lies. */
	r = capabilities_keep_only(CAPABILITY_BIT(CAP_SYS_ADMIN) | CAPABILITY_BIT(CAP_SYSLOG));
	return r < 0 ? r : restrict_system_calls();
}

/* Events may observe. They may not signal a process, patch code, or reveal physical addresses. */
static bool is_allowed(const struct perf_event_attr *attr, const struct probe_types *probes)
{
	return !attr->sigtrap && attr->type != probes->kprobe && attr->type != probes->uprobe &&
	       !(attr->sample_type & PERF_SAMPLE_PHYS_ADDR);
}

/* The request's own descriptor numbers are the daemon's, and mean nothing here. */
static int open_event(struct perf_open_request *request, const struct opener_fds *fds,
		      const struct probe_types *probes)
{
	size_t n_used = 0;

	if (!is_allowed(&request->attr, probes))
		return -EOPNOTSUPP;
	request->group_fd = request->group_fd >= 0 ? fds->fds[n_used++] : -1;
	if (request->is_cgroup)
		request->pid = fds->fds[n_used++];
	if (n_used != fds->count || (!request->is_cgroup && request->pid == 0))
		return -EBADMSG;
	return perf_opener_direct.open(&perf_opener_direct, request);
}

static void send_function(_unused_ void *context, const struct bpf_function *function)
{
	opener_send(CHANNEL_FD, function, sizeof(*function), &(struct opener_fds){});
}

/* The only BPF programs that it loads are those that it was built with. */
static int do_job(struct opener_request *request, const struct opener_fds *given,
		  const struct probe_types *probes, struct opener_fds *opened)
{
	int r;

	switch (request->job) {
	case OPENER_OPEN_EVENT:
		r = opened->fds[0] = open_event(&request->event, given, probes);
		opened->count = r >= 0;
		return MIN(r, 0);
	case OPENER_LOAD_OFF_CPU:
		r = off_cpu_load(&request->off_cpu, opened->fds);
		opened->count = r == 0 ? OFF_CPU_FDS : 0;
		return r;
	case OPENER_LIST_BPF_FUNCTIONS:
		bpf_functions_visit(send_function, NULL);
		send_function(NULL, &(struct bpf_function){});
		return 0;
	default:
		return -EBADMSG;
	}
}

static int serve_one(const struct probe_types *probes)
{
	struct opener_fds given = {}, opened = {};
	struct opener_request request;
	int r = opener_receive(CHANNEL_FD, &request, sizeof(request), &given);

	if (r == -EPIPE)
		return r;
	if (r == 0)
		r = do_job(&request, &given, probes, &opened);
	opener_fds_close(&given);
	r = opener_send(CHANNEL_FD, &r, sizeof(r), &opened);
	opener_fds_close(&opened);
	return r;
}

void opener_child_run(int socket_fd, const struct probe_types *probes)
{
	int r = dup2(socket_fd, CHANNEL_FD) < 0 ? negative_errno() : confine();

	if (opener_send(CHANNEL_FD, &r, sizeof(r), &(struct opener_fds){}) == 0)
		while (r == 0)
			r = serve_one(probes);
	/* Not _exit(), around which sanitizers make system calls of their own. */
	syscall(SYS_exit_group, 0);
}
