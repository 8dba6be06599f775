/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "settings.h"

#include <strings.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "destination.h"
#include "keys.h"
#include "labels.h"

#define MAX_SETTINGS 256

struct loader {
	struct settings *settings;
	struct section *section; /* NULL before a file's first heading */
};

static void drop_settings(struct section *section, const struct export_key *key)
{
	size_t n_kept = 0;

	for (size_t i = 0; i < section->count; i++) {
		if (!key || section->settings[i].key == key)
			free(section->settings[i].value);
		else
			section->settings[n_kept++] = section->settings[i];
	}
	section->count = n_kept;
}

static void section_done(struct section *section)
{
	drop_settings(section, NULL);
	free(section->settings);
	*section = (struct section){};
}

void settings_done(struct settings *settings)
{
	for (size_t i = 0; i < settings->n_destinations; i++)
		section_done(&settings->destinations[i]);
	section_done(&settings->metrics);
	config_files_done(&settings->files);
	*settings = (struct settings){};
}

static int enter_destination(struct loader *loader, const char *name, struct error *err)
{
	struct settings *settings = loader->settings;

	if (session_name_check(name, err) < 0) {
		snprintf(err->message, sizeof(err->message), "\"%.100s\" cannot name a destination",
			 name);
		return err->code;
	}
	for (size_t i = 0; i < settings->n_destinations; i++) {
		struct section *other = loader->section = &settings->destinations[i];

		if (text_equal(other->name, name))
			return 0;
		if (strcasecmp(other->name, name) == 0)
			return error_say(err, -EINVAL, "the destination %s is spelled %s at %s:%u",
					 name, other->name, other->place.path, other->place.line);
	}
	if (settings->n_destinations == MAX_DESTINATIONS)
		return error_say(err, -E2BIG, "past the limit of %d destinations",
				 MAX_DESTINATIONS);
	loader->section = &settings->destinations[settings->n_destinations++];
	loader->section->keys = export_keys;
	snprintf(loader->section->name, sizeof(loader->section->name), "%s", name);
	return 0;
}

static int take_section(void *context, const char *kind, const char *name,
			struct config_place place, struct error *err)
{
	struct loader *loader = context;
	int r = 0;

	loader->section = text_equal(kind, "metrics") ? &loader->settings->metrics : NULL;
	if (text_equal(kind, "export"))
		r = enter_destination(loader, name, err);
	if (r == 0 && loader->section && !loader->section->place.path)
		loader->section->place = place;
	return r;
}

static int add_setting(struct section *section, const struct export_key *key, const char *value,
		       struct config_place place, struct error *err)
{
	char *copy;

	if (!key->repeats || !*value)
		drop_settings(section, key);
	if (!*value)
		return 0;
	if (key->check && key->check(value, err) < 0) {
		error_prefix(err, "%s", key->key);
		return err->code;
	}
	if (section->count == MAX_SETTINGS)
		return error_say(err, -E2BIG, "past the limit of %d keys", MAX_SETTINGS);
	if (array_reserve(section->settings, section->capacity, section->count + 1) < 0 ||
	    !(copy = strdup(value)))
		return error_oom(err);
	section->settings[section->count++] = (struct setting){ key, copy, place };
	return 0;
}

static int take_key(void *context, const char *typed, const char *value, struct config_place place,
		    struct error *err)
{
	struct loader *loader = context;
	const struct export_key *key = export_key_find(typed);
	bool in_metrics = loader->section == &loader->settings->metrics;

	if (!key)
		return export_key_refuse(typed, err);
	if (!loader->section || !export_key_suits(key, in_metrics ? "metrics" : NULL))
		return error_say(err, -EINVAL, "\"%s\" belongs under [%s]", key->key,
				 export_key_suits(key, NULL) ? "export NAME" : "metrics");
	if (!value && key->check != check_flag)
		return error_say(err, -EINVAL, "expected \"%s = VALUE\"", key->key);
	return add_setting(loader->section, key, value ?: "yes", place, err);
}

static int check_companions(const struct section *section, struct error *err)
{
	static const char *const needs[][2] = {
		{ "user", "password-file" },
		{ "password-file", "user" },
		{ "proxy-user", "proxy-password-file" },
		{ "proxy-password-file", "proxy-user" },
		{ "key-file", "cert-file" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (section_text(section, needs[i][0]) && !section_text(section, needs[i][1]))
			return error_say(err, -EINVAL, "[export %s] has \"%s\" but no \"%s\"",
					 section->name, needs[i][0], needs[i][1]);
	if (section_text(section, "user") && section_text(section, "token-file"))
		return error_say(err, -EINVAL, "[export %s] has both \"user\" and \"token-file\"",
				 section->name);
	if (section_item(section, "label", MAX_GIVEN_LABELS))
		return error_say(err, -E2BIG, "[export %s] is past the limit of %d labels",
				 section->name, MAX_GIVEN_LABELS);
	return 0;
}

static int finish_destination(struct section *section, struct error *err)
{
	section->type = destination_type_find(section_text(section, "type") ?: "");
	if (!section->type || !section_text(section, "url")) {
		error_say(err, -EINVAL, "[export %s] lacks its %s", section->name,
			  section->type ? "url" : "type");
		return config_place_blame(section->place, err);
	}
	for (size_t i = 0; i < section->count; i++) {
		const struct setting *setting = &section->settings[i];

		if (export_key_suits(setting->key, section->type->name))
			continue;
		error_say(err, -EINVAL, "\"%s\" is not for the type %s", setting->key->key,
			  section->type->name);
		return config_place_blame(setting->place, err);
	}
	if (check_companions(section, err) < 0 ||
	    (section->type->check && section->type->check(section, err) < 0))
		return config_place_blame(section->place, err);
	return 0;
}

int settings_load(struct settings *settings, const char *path, struct error *err)
{
	static const struct config_visitor visitor = { CONFIG_EXPORTER, take_section, take_key };
	struct loader loader = { .settings = settings };
	int r = path ? config_files_read(&settings->files, path, &visitor, &loader, err) : 0;
	size_t n_kept = 0;

	settings->metrics.keys = export_keys;
	for (size_t i = 0; i < settings->n_destinations; i++) {
		if (section_flag(&settings->destinations[i], "enabled"))
			settings->destinations[n_kept++] = settings->destinations[i];
		else
			section_done(&settings->destinations[i]);
	}
	settings->n_destinations = n_kept;
	for (size_t i = 0; r == 0 && i < n_kept; i++)
		r = finish_destination(&settings->destinations[i], err);
	return r;
}

static void print_section(const struct section *section, FILE *out)
{
	for (size_t i = 0; i < section->count; i++)
		config_print_key(section->settings[i].key->key, section->settings[i].value, out);
}

void settings_print(const struct settings *settings, FILE *out)
{
	fputs("[metrics]\n", out);
	print_section(&settings->metrics, out);
	for (size_t i = 0; i < settings->n_destinations; i++) {
		fprintf(out, "\n[export %s]\n", settings->destinations[i].name);
		print_section(&settings->destinations[i], out);
	}
}
