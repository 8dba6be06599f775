/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* claim.h: makes a store one daemon's own. It blocks on the disk. Not thread-safe. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <stdbool.h>

#define STORE_TAKEN (-EADDRINUSE) /* by another daemon */

struct error;

struct store_claim {
	char path[PATH_MAX]; /* absolute */
	int fd; /* of the directory, which it holds locked */
};

/* Creates the store if there is none. Call store_claim_done() on failure too. */
int store_claim_init(struct store_claim *claim, const char *path, struct error *err);
/* Returns 1 if the directory was deleted or replaced, and fd is now that of the new one. */
int store_claim_renew(struct store_claim *claim, struct error *err);
void store_claim_done(struct store_claim *claim);

/* Whether a daemon has the store now. Asking does not keep one from taking it. */
bool store_is_claimed(int store_fd);
