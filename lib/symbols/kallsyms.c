/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/kallsyms.h"

#include <elf.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"

/* "ADDRESS TYPE NAME", and then "\t[MODULE]" for a module's. */
static bool parse_line(char *line, struct kernel_symbol *ret)
{
	char *rest, *end;

	*ret = (struct kernel_symbol){ .address = strtoull(line, &rest, 16) };
	if (rest == line || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) ||
	    rest[2] != ' ' || rest[3] == '$')
		return false;
	ret->binding = rest[1] == 'W' ? STB_WEAK : rest[1] == 'T' ? STB_GLOBAL : STB_LOCAL;
	ret->name = rest + 3;
	end = rest + 3 + strcspn(ret->name, "\t\n");
	if (end[0] == '\t' && end[1] == '[') {
		ret->module = end + 2;
		*strchrnul(end, ']') = '\0';
	}
	*end = '\0';
	return *ret->name;
}

int kallsyms_visit(const char *path, kernel_symbol_visitor *visit, void *context, struct error *err)
{
	_cleanup_(fclosep) FILE *file = fopen(path, "re");
	char line[1024]; /* KSYM_NAME_LEN is 512 */
	bool any = false;

	if (!file)
		return error_errno(err, "cannot open %s", path);
	while (fgets_unlocked(line, sizeof(line), file)) {
		struct kernel_symbol symbol;
		int r;

		if (!parse_line(line, &symbol) || symbol.address == 0)
			continue;
		any = true;
		r = visit(context, &symbol);
		if (r != 0)
			return r < 0 ? error_set(err, r, "cannot take in %s", path) : r;
	}
	if (ferror(file))
		return error_errno(err, "cannot read %s", path);
	if (any)
		return 0;
	error_say(err, -EPERM, "%s shows no kernel addresses", path);
	error_remedy(err, "grant CAP_SYSLOG, and keep kernel.kptr_restrict below 2");
	return -EPERM;
}
