/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/descriptor_set.h"

#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <utlist.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/thread.h"

struct visit {
	void (*call)(struct descriptor *descriptor, void *context);
	void *context;
};

struct shelf {
	struct descriptor_list list;
	pthread_t thread;
	sem_t asked, answered;
	const struct visit *visit; /* NULL tells the thread to leave */
	int result;
	struct shelf *next;
};

static void visit_list(struct descriptor_list *list, const struct visit *visit)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		visit->call(&list->items[i], visit->context);
		if (list->items[i].fd >= 0)
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
}

static void close_list(const struct descriptor_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		close(list->items[i].fd);
}

static int compare_fds(const void *a, const void *b)
{
	return COMPARE(((const struct descriptor *)a)->fd, ((const struct descriptor *)b)->fd);
}

/* Gives this thread a table with the list's descriptors, and no copy of any other. */
static int take_table(struct descriptor_list *list)
{
	unsigned first_unwanted = STDERR_FILENO + 1;

	if (unshare(CLONE_FILES) < 0)
		return negative_errno();
	qsort(list->items, list->count, sizeof(*list->items), compare_fds);
	for (size_t i = 0; i < list->count; i++) {
		unsigned fd = list->items[i].fd;

		if (fd > first_unwanted)
			close_range(first_unwanted, fd - 1, 0);
		first_unwanted = fd + 1;
	}
	return close_range(first_unwanted, ~0U, 0) < 0 ? negative_errno() : 0;
}

static void *keep_shelf(void *argument)
{
	struct shelf *shelf = argument;

	shelf->result = take_table(&shelf->list);
	for (;;) {
		sem_post(&shelf->answered);
		TEMP_FAILURE_RETRY(sem_wait(&shelf->asked));
		if (!shelf->visit)
			return NULL;
		visit_list(&shelf->list, shelf->visit);
	}
}

static void ask_shelf(struct shelf *shelf, const struct visit *visit)
{
	shelf->visit = visit;
	sem_post(&shelf->asked);
	if (visit)
		TEMP_FAILURE_RETRY(sem_wait(&shelf->answered));
	else
		pthread_join(shelf->thread, NULL);
}

int descriptor_set_add(struct descriptor_set *set, const struct descriptor *descriptor)
{
	struct descriptor_list *loose = &set->loose;

	if (array_reserve(loose->items, loose->capacity, loose->count + 1) < 0) {
		close(descriptor->fd);
		return -ENOMEM;
	}
	loose->items[loose->count++] = *descriptor;
	return 0;
}

int descriptor_set_tidy(struct descriptor_set *set)
{
	struct shelf *shelf;
	struct rlimit limit;
	int r;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || set->loose.count < limit.rlim_cur / 4)
		return 0;
	shelf = calloc(1, sizeof(*shelf));
	if (!shelf)
		return -ENOMEM;
	shelf->list = set->loose;
	sem_init(&shelf->asked, false, 0);
	sem_init(&shelf->answered, false, 0);
	r = thread_start("pk-shelf", keep_shelf, shelf, &shelf->thread);
	if (r < 0) {
		free(shelf);
		return r;
	}

	TEMP_FAILURE_RETRY(sem_wait(&shelf->answered));
	close_list(&set->loose);
	set->loose = (struct descriptor_list){};
	LL_PREPEND(set->shelves, shelf);
	return shelf->result;
}

void descriptor_set_visit(struct descriptor_set *set,
			  void (*visit)(struct descriptor *descriptor, void *context),
			  void *context)
{
	const struct visit call = { visit, context };
	struct shelf *shelf;

	visit_list(&set->loose, &call);
	LL_FOREACH(set->shelves, shelf)
		ask_shelf(shelf, &call);
}

void descriptor_set_done(struct descriptor_set *set)
{
	struct shelf *shelf, *next;

	LL_FOREACH_SAFE(set->shelves, shelf, next) {
		ask_shelf(shelf, NULL);
		free(shelf->list.items);
		free(shelf);
	}
	close_list(&set->loose);
	free(set->loose.items);
	*set = (struct descriptor_set){};
}
