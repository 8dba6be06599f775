/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/pmu.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/directory_names.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define SYSFS_VALUE_MAX 4097

int pmu_add_field(struct pmu *pmu, const char *name, const char *format)
{
	_cleanup_free_ char *name_copy = strdup(name), *format_copy = strdup(format);

	if (!name_copy || !format_copy ||
	    array_reserve(pmu->fields, pmu->fields_capacity, pmu->n_fields + 1) < 0)
		return -ENOMEM;
	pmu->fields[pmu->n_fields++] =
		(struct pmu_field){ .name = take_ptr(name_copy), .format = take_ptr(format_copy) };
	return 0;
}

static void alias_done(struct pmu_alias *alias)
{
	free(alias->name);
	free(alias->terms);
	free(alias->description);
}

int pmu_add_alias(struct pmu *pmu, const struct pmu_alias *alias)
{
	struct pmu_alias copy = *alias;

	copy.name = strdup(alias->name);
	copy.terms = strdup(alias->terms);
	copy.description = alias->description ? strdup(alias->description) : NULL;
	if (!copy.name || !copy.terms || (alias->description && !copy.description) ||
	    array_reserve(pmu->aliases, pmu->aliases_capacity, pmu->n_aliases + 1) < 0) {
		alias_done(&copy);
		return -ENOMEM;
	}
	pmu->aliases[pmu->n_aliases++] = copy;
	return 0;
}

int pmu_replace_alias(struct pmu *pmu, const struct pmu_alias *old, const struct pmu_alias *alias)
{
	size_t index = old - pmu->aliases;
	int r = pmu_add_alias(pmu, alias);

	if (r < 0)
		return r;
	alias_done(&pmu->aliases[index]);
	pmu->aliases[index] = pmu->aliases[--pmu->n_aliases];
	return 0;
}

static int read_field(struct pmu *pmu, int dir_fd, const char *name)
{
	char format[SYSFS_VALUE_MAX];
	int r = file_read_value(dir_fd, name, format, sizeof(format));

	return r < 0 ? r : pmu_add_field(pmu, name, format);
}

/* Leaves ret empty if the event has no such file. */
static bool read_property(int dir_fd, const char *event, const char *suffix, char *ret, size_t size)
{
	char path[NAME_MAX + 16];

	snprintf(path, sizeof(path), "%s.%s", event, suffix);
	if (file_read_value(dir_fd, path, ret, size) < 0)
		*ret = '\0';
	return *ret;
}

static bool is_property(const char *name)
{
	return text_ends_with(name, ".scale") || text_ends_with(name, ".unit") ||
	       text_ends_with(name, ".per-pkg") || text_ends_with(name, ".snapshot");
}

static int read_alias(struct pmu *pmu, int dir_fd, const char *name)
{
	char terms[SYSFS_VALUE_MAX], value[128];
	struct pmu_alias alias = { .name = (char *)name, .terms = terms, .measure.scale = 1 };
	struct event_measure *measure = &alias.measure;
	int r;

	if (is_property(name))
		return 0;
	r = file_read_value(dir_fd, name, terms, sizeof(terms));
	if (r < 0)
		return r;
	if (read_property(dir_fd, name, "scale", value, sizeof(value)))
		measure->scale = strtod(value, NULL);
	read_property(dir_fd, name, "unit", measure->unit, sizeof(measure->unit));
	measure->per_package =
		read_property(dir_fd, name, "per-pkg", value, sizeof(value)) && *value != '0';
	measure->snapshot =
		read_property(dir_fd, name, "snapshot", value, sizeof(value)) && *value != '0';
	return pmu_add_alias(pmu, &alias);
}

/* Either directory may be missing. A file that its driver will not show spoils no other. */
static int read_directory(struct pmu *pmu, int pmu_fd, const char *path,
			  int (*read_file)(struct pmu *pmu, int dir_fd, const char *name))
{
	_cleanup_(directory_names_done) struct directory_names names = {};
	_cleanup_close_ int dir_fd = openat(pmu_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int r = directory_list(pmu_fd, path, &names);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	for (size_t i = 0; i < names.count; i++)
		if (read_file(pmu, dir_fd, names.names[i]) == -ENOMEM)
			return -ENOMEM;
	return 0;
}

int pmu_read(struct pmu *pmu, int devices_fd, const char *name, struct error *err)
{
	_cleanup_close_ int fd = openat(devices_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int64_t type = 0;
	int r = fd < 0 ? negative_errno() : file_read_int(fd, "type", &type);

	if (r == 0)
		r = read_directory(pmu, fd, "format", read_field);
	if (r == 0)
		r = read_directory(pmu, fd, "events", read_alias);
	if (r < 0)
		return error_set(err, r, "cannot read the PMU %s", name);

	pmu->type = type;
	pmu->core = cpu_list_read(fd, "cpus", &pmu->cpus) == 0 || text_equal(name, "cpu") ||
		    text_equal(name, "cpum_cf");
	pmu->uncore = !pmu->core && cpu_list_read(fd, "cpumask", &pmu->cpus) == 0;
	pmu->name = strdup(name);
	return pmu->name ? 0 : error_oom(err);
}

void pmu_done(struct pmu *pmu)
{
	for (size_t i = 0; i < pmu->n_fields; i++) {
		free(pmu->fields[i].name);
		free(pmu->fields[i].format);
	}
	for (size_t i = 0; i < pmu->n_aliases; i++)
		alias_done(&pmu->aliases[i]);
	free(pmu->fields);
	free(pmu->aliases);
	free(pmu->name);
}

const struct pmu_field *pmu_find_field(const struct pmu *pmu, const char *name)
{
	for (size_t i = 0; i < pmu->n_fields; i++)
		if (text_equal(pmu->fields[i].name, name))
			return &pmu->fields[i];
	return NULL;
}

const struct pmu_alias *pmu_find_alias(const struct pmu *pmu, const char *name,
				       const struct pmu_alias *previous)
{
	for (size_t i = previous ? previous - pmu->aliases + 1 : 0; i < pmu->n_aliases; i++)
		if (strcasecmp(pmu->aliases[i].name, name) == 0)
			return &pmu->aliases[i];
	return NULL;
}

/* "0", "_12", or an address as Arm's drivers use. "_a0" is part of a unit's name. */
static bool is_instance_suffix(const char *suffix)
{
	const char *digits = suffix + (*suffix == '_');
	size_t length = strlen(digits);
	bool address = digits != suffix && length > 2;

	return length && strspn(digits, address ? "0123456789abcdef" : "0123456789") == length;
}

bool pmu_name_matches(const char *name, const char *pattern)
{
	size_t length = strlen(pattern);

	return fnmatch(pattern, name, FNM_CASEFOLD) == 0 ||
	       (strncasecmp(name, pattern, length) == 0 && is_instance_suffix(name + length));
}

bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	const char *short_name = text_after(pmu->name, "uncore_");

	return pmu_name_matches(pmu->name, pattern) || (pmu->core && text_equal(pattern, "cpu")) ||
	       (short_name && pmu_name_matches(short_name, pattern));
}

int pmu_field_set(const struct pmu_field *field, uint64_t value, uint64_t configs[3],
		  struct error *err)
{
	const char *rest = text_after(field->format, "config");
	uint64_t spread = 0, left = value;
	struct cpu_list bits; /* written like a list of CPUs */
	int word = 0;

	if (rest && isdigit((unsigned char)*rest))
		word = *rest++ - '0';
	if (!rest || word > 2 || *rest != ':' || cpu_list_parse(rest + 1, &bits) < 0 ||
	    cpu_list_next(&bits, 64) >= 0)
		return error_say(err, -EOPNOTSUPP, "cannot set %s, whose format is \"%s\"",
				 field->name, field->format);
	cpu_list_foreach(bit, &bits) {
		spread |= (left & 1) << bit;
		left >>= 1;
	}
	if (left)
		return error_say(err, -ERANGE, "%#" PRIx64 " does not fit the %d bits of %s", value,
				 cpu_list_count(&bits), field->name);
	configs[word] |= spread;
	return 0;
}

uint32_t pmu_counters_for(const struct pmu *pmu, const struct pmu_alias *alias, uint64_t config)
{
	const struct pmu_rules *rules = &pmu->rules;
	uint32_t general = (1U << rules->n_general) - 1, selected = 0;

	for (unsigned i = 0; i < rules->n_general; i++)
		if (config & rules->selectors[i])
			selected |= 1U << i;
	if (selected)
		general = selected;
	else if (alias && alias->counters)
		general &= alias->counters;

	for (unsigned i = 0; general && i < rules->n_fixed; i++)
		if (config == rules->fixed[i])
			return 1U << (PMU_GENERAL_MAX + i) | (rules->fixed_only ? 0 : general);
	return general;
}
