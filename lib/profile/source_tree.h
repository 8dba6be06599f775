/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* source_tree.h: the segments below directories, such as a bucket's copy or stores of several
 * hosts. */
#pragma once

#include "profile/source_list.h"

/* Adds every segment below the directory that is of the selection's host and session. */
int source_tree_add(struct source_list *list, const struct selection *selection,
		    const char *directory, struct error *err);
/*
 * Once all are added: keeps one session of each host, as far as it bears on the range, and puts
 * them in order of host and time. Files that were named stay, and come first.
 */
int source_tree_narrow(struct source_list *list, const struct selection *selection,
		       struct error *err);
