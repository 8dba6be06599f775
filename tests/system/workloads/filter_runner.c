/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* filter_runner OBJECT: loads its BPF socket filter, prints a line, and keeps the filter busy. */
#include <bpf/libbpf.h>
#include <sys/socket.h>

int main(int argc, char **argv)
{
	struct bpf_object *object = argc > 1 ? bpf_object__open(argv[1]) : NULL;
	int program, pair[2];

	if (!object || bpf_object__load(object) < 0)
		return 1;
	program = bpf_program__fd(bpf_object__next_program(object, NULL));
	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0 ||
	    setsockopt(pair[1], SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof(program)) < 0)
		return 1;
	puts("loaded");
	fflush(stdout);
	for (;;)
		send(pair[0], "x", 1, MSG_DONTWAIT);
}
