/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "stepper.h"

#include <byteswap.h>
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"

enum {
	REMOTE_SIGTRAP = 5,
	CONNECT_ATTEMPTS = 10000
};

static pid_t spawn(char **argv, bool traced)
{
	pid_t pid = fork();

	if (pid < 0)
		err(EXIT_FAILURE, "fork");
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (!traced || ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
		execvp(argv[0], argv);
	err(EXIT_FAILURE, "%s", argv[0]);
}

static bool native_wait(struct stepper *stepper)
{
	/* Where struct user_regs_struct has each register. */
	static const uint8_t places[] = {
		10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16
	};
	uint64_t user[64];
	int status;

	if (waitpid(stepper->pid, &status, 0) < 0)
		err(EXIT_FAILURE, "waitpid");
	if (!WIFSTOPPED(status)) {
		if (status)
			errx(EXIT_FAILURE, "the program ended with status %#x", status);
		return false;
	}

	stepper->signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
	if (ptrace(PTRACE_GETREGSET, stepper->pid, 1L, &(struct iovec){ user, sizeof(user) }) < 0)
		err(EXIT_FAILURE, "PTRACE_GETREGSET");
	for (size_t i = 0; i < sizeof(places); i++)
		stepper->registers[i] = user[places[i]];
	return true;
}

void stepper_start_native(struct stepper *stepper, char **argv)
{
	*stepper = (struct stepper){ .arch = &architecture_x86_64, .pid = spawn(argv, true) };
	native_wait(stepper);
}

/* One exchange in GDB's remote protocol. The reply lasts until the next. */
static const char *remote_ask(struct stepper *stepper, const char *request)
{
	static char reply[4096];
	uint8_t sum = 0;

	for (const char *c = request; *c; c++)
		sum += *c;
	dprintf(fileno(stepper->remote), "+$%s#%02x", request, sum);
	if (fscanf(stepper->remote, "%*[^$]$%4095[^#]", reply) != 1)
		errx(EXIT_FAILURE, "no reply to \"%s\"", request);
	return reply;
}

static uint64_t parse_hex(const char *text, int digits)
{
	char number[17];

	snprintf(number, sizeof(number), "%.*s", digits, text);
	return strtoull(number, NULL, 16);
}

static void remote_read_registers(struct stepper *stepper)
{
	const char *reply = remote_ask(stepper, "g");

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		stepper->registers[i] = bswap_64(parse_hex(reply + 16 * i, 16));
}

/* A step between an exclusive load and its store fails the store. This gives the next RET. */
static uint64_t end_of_atomic_sequence(const struct stepper *stepper)
{
	uint64_t pc = stepper->registers[stepper->arch->pc];
	uint32_t code[12] = {};

	process_vm_readv(stepper->pid, &(struct iovec){ code, sizeof(code) }, 1,
			 &(struct iovec){ (void *)(uintptr_t)pc, sizeof(code) }, 1, 0);
	if ((code[0] & 0x3fc00000) != 0x08400000)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(code); i++)
		if (code[i] == 0xd65f03c0)
			return pc + i * sizeof(*code);
	errx(EXIT_FAILURE, "cannot step over the atomic operation at %#" PRIx64, pc);
}

static void remote_run_to(struct stepper *stepper, uint64_t address)
{
	char request[32];

	snprintf(request, sizeof(request), "Z0,%" PRIx64 ",4", address);
	remote_ask(stepper, request);
	remote_ask(stepper, "c");
	request[0] = 'z';
	remote_ask(stepper, request);
}

static bool remote_step(struct stepper *stepper)
{
	uint64_t atomic_end = end_of_atomic_sequence(stepper);
	char request[16] = "s";

	if (atomic_end)
		remote_run_to(stepper, atomic_end);
	if (stepper->signal)
		snprintf(request, sizeof(request), "vCont;S%02x", (uint8_t)stepper->signal);

	const char *reply = remote_ask(stepper, request);
	int code = parse_hex(reply + 1, 2);
	if (reply[0] == 'W' && code == 0)
		return false;
	if (reply[0] != 'T' && reply[0] != 'S')
		errx(EXIT_FAILURE, "the program ended with \"%s\"", reply);

	stepper->signal = code == REMOTE_SIGTRAP ? 0 : code;
	remote_read_registers(stepper);
	return true;
}

void stepper_start_emulated(struct stepper *stepper, char **argv, const char *socket_path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	*stepper = (struct stepper){ .arch = &architecture_arm64, .pid = spawn(argv, false) };
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", socket_path);
	for (int i = 0; connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0; i++) {
		if (i == CONNECT_ATTEMPTS)
			err(EXIT_FAILURE, "%s", socket_path);
		usleep(10000);
	}
	stepper->remote = fdopen(fd, "r");
	remote_read_registers(stepper);
}

bool stepper_step(struct stepper *stepper, bool *ret_delivered)
{
	*ret_delivered = stepper->signal;
	if (stepper->remote)
		return remote_step(stepper);
	if (ptrace(PTRACE_SINGLESTEP, stepper->pid, NULL, (long)stepper->signal) < 0)
		err(EXIT_FAILURE, "PTRACE_SINGLESTEP");
	return native_wait(stepper);
}
