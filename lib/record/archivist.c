/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/archivist.h"

#include "base/cleanup.h"
#include "perfdata/format.h"
#include "process/binary_cache.h"
#include "process/kernel_map.h"
#include "store/symbol_archive.h"
#include "symbols/fingerprint.h"
#include "symbols/symbol_file.h"

/* Each may hold a descriptor. What is turned away is asked for again with the next segment. */
#define MAX_ERRANDS 512

struct errand {
	struct work work;
	struct archivist *archivist; /* for the owner's thread */

	int (*keep)(struct errand *errand);
	struct symbol_archive *archive;
	struct build_id id;
	struct file_locator where; /* of a module, only start */
	struct file_stamp stamp;
	int found_fd;
	struct error err;
	char name[];
};

static int open_binary(struct errand *errand)
{
	struct file_stamp found;

	if (errand->found_fd < 0)
		errand->found_fd = file_locator_find(&errand->where, &found);
	return errand->found_fd < 0 ? errand->found_fd :
				      file_stamp_open(errand->found_fd, &errand->stamp);
}

static int keep_binary(struct errand *errand)
{
	_cleanup_close_ int fd = -1, root_fd = -1;
	struct archived_file file = { .path = errand->name };
	bool was_kept = symbol_archive_touch(errand->archive, &errand->id) == 0;
	int r;

	/* A file that was just read may have better names than the archive's copy of its build. */
	if (was_kept && errand->found_fd < 0)
		return 0;
	file.fd = fd = open_binary(errand);
	if (fd < 0)
		return was_kept ? 0 : error_set(&errand->err, fd, "cannot open %s", errand->name);
	file.root_fd = root_fd = file_locator_open_root(errand->where.tid);
	r = symbol_archive_add(errand->archive, &file, &errand->id, &errand->err);
	if (was_kept || file_stamp_holds(fd, &errand->stamp))
		return r;

	symbol_archive_remove(errand->archive, &errand->id, NULL);
	return error_say(&errand->err, -ESTALE, "%s was rewritten while it was read", errand->name);
}

static int keep_kernel(struct errand *errand)
{
	return symbol_archive_add_kernel(errand->archive, &errand->id, &errand->err);
}

static int keep_module(struct errand *errand)
{
	return symbol_archive_add_module(errand->archive, errand->name, errand->where.start,
					 &errand->id, &errand->err);
}

struct build_id archivist_stack_cut_id(void)
{
	return build_id_from_hash(PERFDATA_STACK_CUT_PATH, strlen(PERFDATA_STACK_CUT_PATH));
}

static int fill_with_stack_cut(_unused_ void *context, int fd)
{
	_cleanup_(symbol_file_done) struct symbol_file out = {};

	symbol_file_init(&out, fd);
	symbol_file_add(&out, 0, UINT16_MAX, STB_GLOBAL,
			symbol_file_add_name(&out, basename(PERFDATA_STACK_CUT_PATH)));
	return symbol_file_finish(&out,
				  &(struct symbol_file_header){ .id = archivist_stack_cut_id() });
}

static int keep_stack_cut(struct errand *errand)
{
	const struct generated_names names = {
		.path = PERFDATA_STACK_CUT_PATH,
		.id = archivist_stack_cut_id(),
		.fill = fill_with_stack_cut,
	};

	return symbol_archive_put(errand->archive, &names, &errand->err);
}

static void run_errand(struct work *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	errand->err.code = errand->keep(errand);
	closep(&errand->found_fd);
}

static void discard_errand(struct work *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	closep(&errand->found_fd);
	free(errand);
}

static void finish_errand(struct work *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	if (errand->err.code < 0) {
		errand->archivist->n_failures++;
		errand->archivist->last_failure = errand->err;
	}
	free(errand);
}

/* Takes over the order's descriptor. */
static void submit(struct archivist *archivist, struct errand *order, const char *name)
{
	size_t name_size = strlen(name) + 1;
	struct errand *errand = NULL;

	if (work_queue_pending(archivist->queue) < MAX_ERRANDS)
		errand = malloc(sizeof(*errand) + name_size);
	if (!errand) {
		closep(&order->found_fd);
		archivist->n_failures++;
		error_say(&archivist->last_failure, -ENOBUFS, "too many files wait to be archived");
		return;
	}
	*errand = *order;
	errand->work = (struct work){ .run = run_errand,
				      .done = finish_errand,
				      .discard = discard_errand };
	errand->archivist = archivist;
	errand->archive = archivist->archive;
	errand->where.path = memcpy(errand->name, name, name_size);
	work_queue_submit(archivist->queue, &errand->work);
}

void archivist_keep_binary(struct archivist *archivist, const struct binary *binary, int found_fd,
			   const struct file_locator *where)
{
	struct errand order = {
		.keep = keep_binary,
		.id = binary->id,
		.where = *where,
		.stamp = binary->stamp,
		.found_fd = found_fd,
	};

	submit(archivist, &order, where->path);
}

void archivist_keep_kernel(struct archivist *archivist)
{
	submit(archivist, &(struct errand){ .keep = keep_kernel, .found_fd = -1 }, "");
}

void archivist_keep_module(struct archivist *archivist, const struct kernel_region *module)
{
	struct errand order = {
		.keep = keep_module,
		.id = module->id,
		.where.start = module->range.start,
		.found_fd = -1,
	};

	submit(archivist, &order, module->path);
}

void archivist_keep_stack_cut(struct archivist *archivist)
{
	submit(archivist, &(struct errand){ .keep = keep_stack_cut, .found_fd = -1 }, "");
}
