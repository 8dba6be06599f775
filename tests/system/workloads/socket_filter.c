/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* socket_filter NAME: loads a BPF socket filter of that name, and keeps it busy for a while. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LENGTH 4000

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH];
	union bpf_attr attr = {
		.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		.insns = (uintptr_t)code,
		.insn_cnt = LENGTH,
		.license = (uintptr_t) "LGPL",
	};

	/* r0 = 3; r0 *= 3, many times; r0 = 0, which drops the packet; exit */
	for (int i = 0; i < LENGTH; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[0].code = BPF_ALU64 | BPF_MOV | BPF_K;
	code[LENGTH - 2] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K };
	code[LENGTH - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

int main(int argc, char **argv)
{
	int program = argc > 1 ? load(argv[1]) : -1, pair[2];

	if (program < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0 ||
	    setsockopt(pair[1], SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof(program)) < 0) {
		perror("socket_filter");
		return 1;
	}
	while (clock() < CLOCKS_PER_SEC / 5)
		send(pair[0], "x", 1, MSG_DONTWAIT);
	return 0;
}
