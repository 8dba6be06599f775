/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* parse.c: perf's syntax for a list of events, down to the single event. */
#include <ctype.h>

#include "base/error.h"
#include "base/text.h"
#include "event/generic.h"
#include "event/host.h"
#include "event/modifiers.h"
#include "event/resolve.h"
#include "event/terms.h"

#define BLANKS " \t\r\n"
#define TEXT_MAX (128 * KIB)
#define QUOTE_MAX 100

struct parser {
	struct event_host *host;
	struct event_list *list;
	struct error *err;
	const char *text;
	char *copy; /* of text, which cut() divides into words */
	size_t at; /* the next byte, or on failure the one at fault */
};

static char peek(struct parser *p)
{
	p->at += strspn(p->text + p->at, BLANKS);
	return p->text[p->at];
}

static bool accept(struct parser *p, char c)
{
	if (peek(p) != c)
		return false;
	p->at++;
	return true;
}

/* Takes the next bytes as a word. */
static char *cut(struct parser *p, size_t length)
{
	char *word = p->copy + p->at;

	word[length] = '\0';
	p->at += length;
	return word;
}

/* The distance to the first stop outside single quotes, or to the end. */
static size_t span_unquoted(const char *text, char stop)
{
	bool quoted = false;
	size_t length = 0;

	for (; text[length] && (quoted || text[length] != stop); length++)
		quoted ^= text[length] == '\'';
	return length;
}

static size_t span_head(const char *text)
{
	size_t length = strcspn(text, ",{}/" BLANKS);

	/* In a breakpoint, a slash before a digit gives the length. */
	if (text_after(text, "mem:") && text[length] == '/' &&
	    isdigit((unsigned char)text[length + 1]))
		length += 1 + strcspn(text + length + 1, ",{}/" BLANKS);
	return length;
}

static int check_modifiers(struct parser *p, const char *letters)
{
	const char *fault;
	int r = modifiers_check(letters, &fault, p->err);

	if (r < 0)
		p->at = fault - p->copy;
	return r;
}

/* After a slash the colon is optional. */
static int take_modifiers(struct parser *p, const char **ret)
{
	bool colon = accept(p, ':');

	*ret = cut(p, strcspn(p->text + p->at, ",{}" BLANKS));
	if (colon && !**ret)
		return error_say(p->err, -EINVAL, "modifiers must follow the colon");
	return check_modifiers(p, *ret);
}

/* A colon also divides the names of tracepoints, so what follows the last one has to tell. */
static const char *cut_modifiers_off(char *head)
{
	char *colon = strrchr(head, ':');
	struct generic_event generic;

	if (!colon || !colon[1])
		return "";
	*colon = '\0';
	if (!colon[1 + strspn(colon + 1, MODIFIER_LETTERS)] || generic_event_find(head, &generic))
		return colon + 1;
	*colon = ':';
	return "";
}

static int take_spec(struct parser *p, struct event_spec *spec)
{
	size_t length = peek(p) ? span_head(p->text + p->at) : 0;
	char *head;

	if (length == 0)
		return error_say(p->err, -EINVAL,
				 peek(p) == '{' ? "groups cannot nest" : "an event is missing");
	if (length >= EVENT_NAME_MAX)
		return error_say(p->err, -EINVAL, "a name is longer than %d bytes",
				 EVENT_NAME_MAX - 1);
	spec->head = head = cut(p, length);
	if (!accept(p, '/')) {
		spec->modifiers = cut_modifiers_off(head);
		return check_modifiers(p, spec->modifiers);
	}
	spec->terms = cut(p, span_unquoted(p->text + p->at, '/'));
	if (!accept(p, '/'))
		return error_say(p->err, -EINVAL, "the closing \"/\" is missing");
	return take_modifiers(p, &spec->modifiers);
}

static int parse_event(struct parser *p, const char *group_modifiers)
{
	struct event_spec spec = { .group_modifiers = group_modifiers };
	const char *fault;
	int r = take_spec(p, &spec);

	if (r < 0)
		return r;
	r = event_resolve(p->host, &spec, p->list, &fault, p->err);
	if (r < 0)
		p->at = fault - p->copy;
	return r;
}

/* Moves an event back to index to, keeping the order of the others. */
static void move_back(struct event *events, size_t from, size_t to)
{
	struct event moved = events[from];

	memmove(&events[to + 1], &events[to], (from - to) * sizeof(*events));
	events[to] = moved;
}

/*
 * A group cannot span two hardware PMUs, so one is formed for each instance or kind of core. Events
 * that take no counter stay with the first.
 */
static void form_groups(struct event_list *list, size_t first)
{
	for (size_t end; first < list->count; first = end) {
		uint32_t type = 0;
		bool reads = false;

		end = first;
		for (size_t i = first; i < list->count; i++) {
			struct event *event = &list->events[i];

			type = type ?: event->pmu_type;
			if (event->pmu_type && event->pmu_type != type)
				continue;
			event->leader = first;
			/* The kernel takes these from the leader and refuses them elsewhere. */
			if (end > first)
				event->attr.pinned = event->attr.exclusive = 0;
			reads |= event->sample_read;
			move_back(list->events, i, end++);
		}
		for (size_t i = first; i < end; i++)
			list->events[i].sample_read = reads;
	}
}

static int parse_group(struct parser *p)
{
	size_t first = p->list->count, start = p->at, close, end;
	const char *modifiers = "";
	int r = 0;

	/* The members need the modifiers that come after them. */
	close = p->at += span_unquoted(p->text + p->at, '}');
	if (!accept(p, '}'))
		return error_say(p->err, -EINVAL, "the closing \"}\" is missing");
	if (peek(p) == ':')
		r = take_modifiers(p, &modifiers);
	if (r < 0)
		return r;
	end = p->at;

	p->at = start;
	do
		r = parse_event(p, modifiers);
	while (r == 0 && accept(p, ','));
	if (r < 0)
		return r;
	if (peek(p) != '}' || p->at != close)
		return error_say(p->err, -EINVAL, "expected \",\" or \"}\"");
	p->at = end;
	form_groups(p->list, first);
	return 0;
}

/* A group may have a name, which nothing uses. */
static bool accept_group(struct parser *p)
{
	size_t length = peek(p) ? strcspn(p->text + p->at, ",{}/:" BLANKS) : 0;

	if (p->text[p->at + length] != '{')
		return false;
	p->at += length + 1;
	return true;
}

static int parse_list(struct parser *p)
{
	int r;

	do
		r = accept_group(p) ? parse_group(p) : parse_event(p, "");
	while (r == 0 && accept(p, ','));
	if (r == 0 && peek(p))
		return error_say(p->err, -EINVAL, "expected \",\" or the end");
	return r;
}

int event_list_parse_on(struct event_list *list, struct event_host *host, const char *text,
			struct error *err)
{
	struct parser p = { .host = host, .list = list, .err = err, .text = text };
	_cleanup_free_ char *copy = NULL;
	size_t before = list->count, shown;
	int r;

	if (strlen(text) > TEXT_MAX)
		return error_say(err, -E2BIG, "the list of events is longer than 128 KiB");
	p.copy = copy = strdup(text);
	if (!copy)
		return error_oom(err);
	r = parse_list(&p);
	if (r == 0) {
		list->last_argument = before;
		return 0;
	}
	event_list_truncate(list, before);
	shown = p.at > QUOTE_MAX ? p.at - QUOTE_MAX / 2 : 0;
	error_prefix(err, "column %zu of \"%s%.*s%s\"", p.at + 1, shown ? "..." : "", QUOTE_MAX,
		     text + shown, strlen(text + shown) > QUOTE_MAX ? "..." : "");
	return r;
}

int event_list_parse(struct event_list *list, const char *text, struct error *err)
{
	_cleanup_(event_host_freep) struct event_host *host = NULL;
	int r = event_host_new("/", NULL, &host, err);

	return r < 0 ? r : event_list_parse_on(list, host, text, err);
}
