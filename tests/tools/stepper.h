/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* stepper.h: runs a program one instruction at a time. Any failure ends the process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "unwind/architecture.h"

struct stepper {
	const struct architecture *arch;
	pid_t pid; /* whose /proc files show the program's memory */
	int signal; /* to deliver with the next step */
	FILE *remote; /* the emulator's debug stub, or NULL under ptrace */
	uint64_t registers[REGISTER_COUNT]; /* by DWARF number */
};

/* An x86-64 program, under ptrace. */
void stepper_start_native(struct stepper *stepper, char **argv);
/* An arm64 program. argv starts with qemu-aarch64, told to wait for a debugger at socket_path. */
void stepper_start_emulated(struct stepper *stepper, char **argv, const char *socket_path);
/* False once the program has ended. *ret_delivered says whether it entered a signal handler. */
bool stepper_step(struct stepper *stepper, bool *ret_delivered);
