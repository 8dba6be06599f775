/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The symbol archive's entries for the running kernel and its modules. */
#include "base/cleanup.h"
#include "base/error.h"
#include "base/identity.h"
#include "base/text.h"
#include "store/symbol_archive.h"
#include "symbols/elf_notes.h"
#include "symbols/fingerprint.h"
#include "symbols/kallsyms.h"
#include "symbols/symbol_file.h"

#define KERNEL_PATH "[kernel.kallsyms]"

struct boot {
	char id[BOOT_ID_SIZE];
	uint64_t first_address; /* tells boots apart where a container's boot id is fixed */
};

static int take_first_address(void *context, const struct kernel_symbol *symbol)
{
	((struct boot *)context)->first_address = symbol->address;
	return 1;
}

/* With read(), since /proc/kallsyms has no size and cannot be spliced. */
static int fill_with_kallsyms(_unused_ void *context, int fd)
{
	_cleanup_close_ int from_fd = open(KALLSYMS_PATH, O_RDONLY | O_CLOEXEC);
	char block[64 * KIB];
	size_t held = 0;
	ssize_t n;

	if (from_fd < 0)
		return negative_errno();
	do {
		n = TEMP_FAILURE_RETRY(read(from_fd, block + held, sizeof(block) - held));
		if (n < 0)
			return negative_errno();
		held += n;
		if (n == 0 || held == sizeof(block)) {
			int r = file_write_all(fd, block, held);

			if (r < 0)
				return r;
			held = 0;
		}
	} while (n > 0);
	return 0;
}

int symbol_archive_kallsyms_id(struct build_id *ret, struct error *err)
{
	struct boot boot = {};
	int r = boot_id_read(boot.id);

	if (r < 0)
		return error_set(err, r, "cannot read the boot's id");
	r = kallsyms_visit(KALLSYMS_PATH, take_first_address, &boot, err);
	if (r < 0)
		return r;
	*ret = build_id_from_hash(&boot, sizeof(boot));
	return 0;
}

int symbol_archive_add_kernel(struct symbol_archive *archive, struct build_id *ret_kallsyms_id,
			      struct error *err)
{
	struct generated_names names = {
		.path = KERNEL_PATH,
		.is_kallsyms = true,
		.fill = fill_with_kallsyms,
	};
	int r = symbol_archive_kallsyms_id(&names.id, err) ?:
							     symbol_archive_put(archive, &names, err);
	struct build_id id = names.id;
	char path[PATH_MAX];

	if (r < 0)
		return r;

	/* perf corrects for the kernel's random address, so any boot's list serves it here. */
	names.same_as = path;
	if (build_id_read_notes("/sys/kernel/notes", &names.id) == 0 &&
	    symbol_archive_path(archive, &id, path) == 0)
		r = symbol_archive_put(archive, &names, err);
	if (r < 0)
		return r;
	*ret_kallsyms_id = id;
	return 0;
}

struct module_names {
	char name[64];
	uint64_t start;
	const struct build_id *id;
	struct symbol_file out;
};

static int add_module_symbol(void *context, const struct kernel_symbol *symbol)
{
	struct module_names *module = context;

	if (text_equal(symbol->module, module->name) && symbol->address >= module->start)
		symbol_file_add(&module->out, symbol->address - module->start, 0, symbol->binding,
				symbol_file_add_name(&module->out, symbol->name));
	return 0;
}

static int fill_with_module(void *context, int fd)
{
	struct module_names *module = context;
	int r;

	symbol_file_init(&module->out, fd);
	r = kallsyms_visit(KALLSYMS_PATH, add_module_symbol, module, NULL);
	if (r == 0 && module->out.n_symbols == 1)
		r = -ENOENT; /* it was unloaded */
	if (r == 0)
		r = symbol_file_finish(
			&module->out,
			&(struct symbol_file_header){ .id = *module->id, .is_module = true });
	symbol_file_done(&module->out);
	return r;
}

/* "/lib/modules/RELEASE/kernel/a-b.ko.xz" and "[a_b]" are both the module a_b. */
static void name_module(const char *path, char *ret, size_t size)
{
	const char *file = basename(path) + (*path == '[');

	snprintf(ret, size, "%.*s", (int)strcspn(file, ".]"), file);
	for (char *dash = ret; (dash = strchr(dash, '-'));)
		*dash = '_';
}

int symbol_archive_add_module(struct symbol_archive *archive, const char *path, uint64_t start,
			      const struct build_id *id, struct error *err)
{
	/* That is where perf would put the module itself, which then takes precedence. */
	_cleanup_free_ char *real_path = *path == '/' ? realpath(path, NULL) : NULL;
	struct module_names module = { .start = start, .id = id };
	struct generated_names names = {
		.path = real_path ?: path,
		.id = *id,
		.fill = fill_with_module,
		.context = &module,
	};

	name_module(path, module.name, sizeof(module.name));
	return symbol_archive_put(archive, &names, err);
}
