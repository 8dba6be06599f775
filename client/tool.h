/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* tool.h: runs another program, such as perf or tar, at the user's terminal. */
#pragma once

/* Waits for it: EXIT_FAILURE unless it succeeds. While it runs, Ctrl-C is for it alone. */
int tool_run(const char *const *argv);
