/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * source_tree.h: the segments below directories, such as a bucket's copy or stores of several
 * hosts.
 */
#pragma once

#include "profile/source_list.h"

/* Adds every segment below the directory that is of the selection's host and session. */
int source_tree_add(struct source_list *list, const struct selection *selection,
		    const char *directory, struct error *err);
/* By host, session and time. Files that were named come first. */
void source_tree_sort(struct source_list *list);
/* Sorts them, and keeps one session of each host, as far as it bears on the range. */
int source_tree_narrow(struct source_list *list, const struct selection *selection,
		       struct error *err);
