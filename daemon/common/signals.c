/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "signals.h"

#include "base/macros.h"

int signals_watch(sd_event *loop, sd_event_signal_handler_t handler, void *context)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
	sigset_t signals;
	int r = 0;

	sigemptyset(&signals);
	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(numbers); i++) {
		sigaddset(&signals, numbers[i]);
		sigprocmask(SIG_BLOCK, &signals, NULL);
		r = sd_event_add_signal(loop, NULL, numbers[i], handler, context);
	}
	return r;
}
