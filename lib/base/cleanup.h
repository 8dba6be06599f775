/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cleanup.h: release resources when their variable leaves scope. */
#pragma once

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))

/* Defines functionp(), for use as _cleanup_(functionp) on a pointer of the given type. */
#define DEFINE_CLEANUP(type, function)                        \
	static inline void function##p(__typeof__(type) *ptr) \
	{                                                     \
		if (*ptr)                                     \
			function(*ptr);                       \
	}

/* Hands over ownership: yields the value and leaves nothing to clean up. */
#define take_ptr(variable)                                \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})

#define take_fd(variable)                \
	({                               \
		int taken_ = (variable); \
		(variable) = -1;         \
		taken_;                  \
	})

static inline void freep(void *ptr)
{
	free(*(void **)ptr);
}

static inline void closep(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void unlock_scope(pthread_mutex_t *const *mutex)
{
	pthread_mutex_unlock(*mutex);
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

/* Holds the mutex to the end of the enclosing block. */
#define LOCK_SCOPE(mutex)                                                               \
	pthread_mutex_t *const locked_ __attribute__((unused, cleanup(unlock_scope))) = \
		(pthread_mutex_lock(mutex), (mutex))
