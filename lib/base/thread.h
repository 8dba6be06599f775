/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* thread.h: threads that leave signals to the main one. */
#pragma once

#include <pthread.h>

/* The name shows in ps and top; the kernel keeps 15 bytes of it. */
int thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *ret);
