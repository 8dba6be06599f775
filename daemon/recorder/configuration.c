/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "configuration.h"

#include <strings.h>
#include <utlist.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/quantity.h"
#include "base/text.h"
#include "record/plan.h"

#define MAX_ENTRIES 1024

struct loader {
	struct config *config;
	bool in_daemon;
	struct config_session *session; /* whose section this is, or NULL */
};

static void session_drop_entries(struct config_session *session, const char *key)
{
	size_t n_kept = 0;

	for (size_t i = 0; i < session->n_entries; i++) {
		if (!key || text_equal(session->entries[i].option->key, key))
			free(session->entries[i].value);
		else
			session->entries[n_kept++] = session->entries[i];
	}
	session->n_entries = n_kept;
}

static void remove_session(struct config *config, struct config_session *session)
{
	DL_DELETE(config->sessions, session);
	session_drop_entries(session, NULL);
	recording_options_done(&session->options);
	free(session->entries);
	free(session);
}

void config_done(struct config *config)
{
	struct config_session *session, *next;

	DL_FOREACH_SAFE(config->sessions, session, next)
		remove_session(config, session);
	config_files_done(&config->files);
	*config = (struct config){};
}

struct config_session *config_find_session(const struct config *config, const char *name)
{
	struct config_session *session;

	DL_FOREACH(config->sessions, session)
		if (text_equal(session->name, name))
			break;
	return session;
}

static int add_session(struct loader *loader, const char *name, struct config_place place,
		       struct error *err)
{
	struct config_session *session;
	int count = 0, r = session_name_check(name, err);

	if (r < 0)
		return r;
	DL_FOREACH(loader->config->sessions, session) {
		/* More likely a drop-in that misses its session than a wish for two. */
		if (strcasecmp(session->name, name) == 0)
			return error_say(err, -EINVAL, "the session %s is spelled %s at %s:%u",
					 name, session->name, session->place.path,
					 session->place.line);
		if (++count == MAX_SESSIONS)
			return error_say(err, -E2BIG, "past the limit of %d sessions", count);
	}
	session = calloc(1, sizeof(*session));
	if (!session)
		return error_oom(err);
	snprintf(session->name, sizeof(session->name), "%s", name);
	session->place = place;
	session->enabled = true;
	recording_options_init(&session->options);
	DL_APPEND(loader->config->sessions, session);
	loader->session = session;
	return 0;
}

static int take_section(void *context, const char *kind, const char *name,
			struct config_place place, struct error *err)
{
	struct loader *loader = context;

	loader->session = NULL;
	loader->in_daemon = text_equal(kind, "daemon");
	if (!text_equal(kind, "session"))
		return 0;
	loader->session = config_find_session(loader->config, name);
	return loader->session ? 0 : add_session(loader, name, place, err);
}

static int set_enabled(struct config_session *session, const char *value, struct error *err)
{
	if (parse_bool(*value ? value : "yes", &session->enabled) < 0)
		return error_say(err, -EINVAL, "enabled \"%.100s\": expected yes or no", value);
	return 0;
}

static int add_entry(struct config_session *session, const struct recording_option *option,
		     const char *value, struct config_place place, struct error *err)
{
	_cleanup_(recording_options_done) struct recording_options trial = {};
	char *copy;
	int r;

	if (!option->repeats || !*value)
		session_drop_entries(session, option->key);
	if (!*value && text_equal(option->key, "event"))
		session_drop_entries(session, "filter");
	if (!*value)
		return 0;

	/* Now, so that a value is refused even if a later one replaces it. */
	r = recording_options_set(&trial, option, value, err);
	if (r < 0)
		return r;
	if (session->n_entries == MAX_ENTRIES)
		return error_say(err, -E2BIG, "past the limit of %d keys", MAX_ENTRIES);
	if (array_reserve(session->entries, session->entries_capacity, session->n_entries + 1) <
		    0 ||
	    !(copy = strdup(value)))
		return error_oom(err);
	session->entries[session->n_entries++] = (struct config_entry){ option, copy, place };
	return 0;
}

/* Looks a key up among those of both kinds of section, and keeps the nearest for a typo. */
struct key_search {
	char typed[64];
	const char *nearest, *nearest_section;
	size_t distance;
};

static bool key_search_try(struct key_search *search, const char *key, const char *section)
{
	bool matches = config_key_matches(search->typed, key);
	size_t distance = matches || !key ? 0 : text_distance(search->typed, key);

	if (key && (!search->nearest || distance < search->distance)) {
		search->nearest = key;
		search->nearest_section = section;
		search->distance = distance;
	}
	return matches;
}

static int refuse_key(const struct key_search *search, const struct loader *loader,
		      struct error *err)
{
	bool is_elsewhere = text_equal(search->nearest_section, "daemon") ? !loader->in_daemon :
									    !loader->session;

	if (search->distance == 0)
		return error_say(err, -EINVAL, "\"%s\" belongs under [%s]", search->nearest,
				 search->nearest_section);
	if (is_elsewhere)
		return error_say(err, -EINVAL,
				 "unknown key \"%s\"; the nearest is \"%s\", under [%s]",
				 search->typed, search->nearest, search->nearest_section);
	return error_say(err, -EINVAL, "unknown key \"%s\"; the nearest is \"%s\"", search->typed,
			 search->nearest);
}

static int refuse_bare_key(const struct key_search *search, struct error *err)
{
	return error_say(err, -EINVAL, "expected \"%s = VALUE\"", search->nearest);
}

static int take_key(void *context, const char *key, const char *value, struct config_place place,
		    struct error *err)
{
	static const char in_session[] = "session NAME";
	struct loader *loader = context;
	struct config_session *session = loader->session;
	struct key_search search = {};

	snprintf(search.typed, sizeof(search.typed), "%s", key);
	for (const struct recording_option *o = recording_option_table; o->key; o++) {
		if (!(key_search_try(&search, o->key, in_session) ||
		      key_search_try(&search, o->alias, in_session)) ||
		    !session)
			continue;
		value = value ?: o->argument ? o->implied : "yes";
		return value ? add_entry(session, o, value, place, err) :
			       refuse_bare_key(&search, err);
	}
	if (key_search_try(&search, "enabled", in_session) && session)
		return set_enabled(session, value ?: "", err);
	for (const struct daemon_key *k = daemon_key_table; k->key; k++)
		if (key_search_try(&search, k->key, "daemon") && loader->in_daemon)
			return value ? daemon_limits_set(&loader->config->limits, k, value, err) :
				       refuse_bare_key(&search, err);

	/* "frequency 99" */
	if (!value && strchr(search.typed, ' '))
		return error_say(err, -EINVAL, "expected KEY = VALUE, not \"%s\"", search.typed);
	return refuse_key(&search, loader, err);
}

/* A contradiction is blamed on the line that brought it about. */
static int build_options(struct config_session *session, struct error *err)
{
	const struct config_entry *culprit = NULL;

	for (size_t i = 0; i < session->n_entries; i++) {
		const struct config_entry *entry = &session->entries[i];

		if (recording_options_set(&session->options, entry->option, entry->value, err) < 0)
			return config_place_blame(entry->place, err);
		culprit = recording_options_check(&session->options, err) < 0 ? culprit ?: entry :
										NULL;
	}
	if (!culprit)
		return 0;
	error_remedy(err, "\"KEY =\" with no value takes back what an earlier file set");
	return config_place_blame(culprit->place, err);
}

int config_load(const char *path, struct config *ret, struct error *err)
{
	static const struct config_visitor visitor = { CONFIG_RECORDER, take_section, take_key };
	_cleanup_(config_done) struct config config = {};
	struct loader loader = { .config = &config };
	struct config_session *session, *next;
	int r;

	daemon_limits_init(&config.limits);
	r = config_files_read(&config.files, path, &visitor, &loader, err);
	DL_FOREACH_SAFE(config.sessions, session, next) {
		if (!session->enabled)
			remove_session(&config, session);
		else if (r == 0)
			r = build_options(session, err);
	}
	if (r < 0)
		return r;
	*ret = config;
	config = (struct config){};
	return 0;
}

void config_print(const struct config *config, FILE *out)
{
	const struct config_session *session;

	fputs("[daemon]\n", out);
	daemon_limits_print(&config->limits, out);
	DL_FOREACH(config->sessions, session) {
		fprintf(out, "\n[session %s]\n", session->name);
		for (size_t i = 0; i < session->n_entries; i++)
			config_print_key(session->entries[i].option->key, session->entries[i].value,
					 out);
	}
}

static int plan_first_settings(const struct config_session *session, size_t count,
			       struct error *err)
{
	_cleanup_(plan_done) struct plan plan = {};
	struct recording_options borrowed = session->options;

	borrowed.n_settings = count;
	return plan_events(&plan, &borrowed, err);
}

int config_session_check_events(const struct config_session *session, struct error *err)
{
	size_t n_good = 0, n_bad = session->n_entries;

	if (plan_first_settings(session, n_bad, err) == 0)
		return 0;
	/* Bisects for the line to blame. */
	while (n_good + 1 < n_bad) {
		size_t middle = (n_good + n_bad) / 2;
		struct error earlier;

		if (plan_first_settings(session, middle, &earlier) == 0) {
			n_good = middle;
		} else {
			n_bad = middle;
			*err = earlier;
		}
	}
	return config_place_blame(n_bad ? session->entries[n_bad - 1].place : session->place, err);
}
