/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/wall_time.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"

#define BLANKS " \t\r\n"

struct calendar_time {
	struct tm tm;
	uint64_t fraction_ns;
	int days_back;
	bool has_year, has_date, has_day_word, has_time, has_zone;
	long zone_seconds; /* east of Greenwich */
};

static bool take_word(const char **text, const char *word)
{
	const char *start = *text + strspn(*text, BLANKS);
	size_t length = strlen(word);

	if (length == 0 || strncasecmp(start, word, length) != 0 ||
	    isalpha((unsigned char)start[length]))
		return false;
	*text = start + length;
	return true;
}

static bool take_format(const char **text, const char *format, struct tm *tm)
{
	struct tm parsed = *tm;
	const char *end = strptime(*text, format, &parsed);

	if (end) {
		*text = end;
		*tm = parsed;
	}
	return end;
}

static uint64_t take_fraction(const char **text)
{
	uint64_t ns = 0, scale = NS_PER_SEC;

	if ((**text != '.' && **text != ',') || !isdigit((unsigned char)(*text)[1]))
		return 0;
	for (++*text; isdigit((unsigned char)**text); ++*text)
		ns += (**text - '0') * (scale /= 10);
	return ns;
}

static void take_date(const char **text, struct calendar_time *t)
{
	t->days_back = take_word(text, "yesterday");
	t->has_day_word = t->days_back || take_word(text, "today");
	if (t->has_day_word)
		return;
	/* systemctl puts the day of the week first, and the journal leaves out the year. */
	t->has_year = take_format(text, " %Y-%m-%d", &t->tm) ||
		      take_format(text, " %a %Y-%m-%d", &t->tm) ||
		      take_format(text, " %Y/%m/%d", &t->tm) ||
		      (strspn(*text, "0123456789") == 8 && take_format(text, "%Y%m%d", &t->tm));
	t->has_date = t->has_year || take_format(text, " %b %d", &t->tm);
}

static void take_time_of_day(const char **text, struct calendar_time *t)
{
	static const char *const formats[] = { " %I:%M:%S %p", " %I:%M %p", " %I %p", " %H:%M:%S",
					       " %H:%M" };

	if (t->has_year && take_word(text, "T") && strspn(*text, "0123456789") == 6)
		t->has_time = take_format(text, "%H%M%S", &t->tm);
	take_word(text, "at");
	for (size_t i = 0; !t->has_time && i < ARRAY_SIZE(formats); i++)
		t->has_time = take_format(text, formats[i], &t->tm);
	if (t->has_time)
		t->fraction_ns = take_fraction(text);
}

/* t->tm.tm_isdst stays negative unless the local zone is named. */
static void take_zone(const char **text, struct calendar_time *t)
{
	struct tm zone = {};

	t->has_zone = take_word(text, "UTC") || take_word(text, "GMT") || take_word(text, "Z");
	if (t->has_time && take_format(text, " %z", &zone))
		t->has_zone = true;
	t->zone_seconds = zone.tm_gmtoff;
	for (int dst = 0; !t->has_zone && dst < 2; dst++)
		if (take_word(text, tzname[dst]))
			t->tm.tm_isdst = dst;
}

static bool parse_calendar(const char *text, struct calendar_time *ret)
{
	*ret = (struct calendar_time){ .tm.tm_isdst = -1 };
	tzset();
	take_date(&text, ret);
	take_time_of_day(&text, ret);
	take_zone(&text, ret);
	return (ret->has_date || ret->has_day_word || ret->has_time) && *text == '\0';
}

static bool same_reading(const struct tm *a, const struct tm *b)
{
	return a->tm_mday == b->tm_mday && a->tm_hour == b->tm_hour && a->tm_min == b->tm_min;
}

/* Counts the moments at which the clock shows tm: 0 or 2 around a change of summer time. */
static int find_moments(const struct calendar_time *t, struct tm tm, time_t *ret)
{
	struct tm shown = tm;
	int count = 0;

	if (t->has_zone) {
		*ret = timegm(&shown) - t->zone_seconds;
		return same_reading(&tm, &shown);
	}
	for (int dst = 0; dst < 2; dst++) {
		time_t moment;

		shown = tm;
		shown.tm_isdst = dst;
		moment = mktime(&shown);
		if (count == 0)
			*ret = moment;
		if (same_reading(&tm, &shown) && shown.tm_isdst == dst && t->tm.tm_isdst != !dst)
			count++;
	}
	return count;
}

/* Fills in what was left out of the date, from the day of base_ns. */
static struct tm complete_date(const struct calendar_time *t, uint64_t base_ns, int extra_days)
{
	time_t base = (time_t)(base_ns / NS_PER_SEC) + t->zone_seconds;
	struct tm tm = t->tm, day;

	(t->has_zone ? gmtime_r : localtime_r)(&base, &day);
	if (!t->has_date) {
		day.tm_mday += extra_days - t->days_back;
		timegm(&day);
		tm.tm_mon = day.tm_mon;
		tm.tm_mday = day.tm_mday;
	}
	if (!t->has_year)
		tm.tm_year = day.tm_year - (tm.tm_mon > day.tm_mon);
	return tm;
}

static int resolve_calendar(const char *text, const struct calendar_time *t, uint64_t now_ns,
			    uint64_t after_ns, uint64_t *ret_ns, struct error *err)
{
	bool bare = !t->has_date && !t->has_day_word;
	uint64_t base_ns = bare && after_ns ? after_ns : now_ns;
	time_t moment, base = (time_t)(base_ns / NS_PER_SEC);
	int count = find_moments(t, complete_date(t, base_ns, 0), &moment);

	if (bare && !after_ns && moment > base)
		count = find_moments(t, complete_date(t, base_ns, -1), &moment);
	else if (bare && after_ns && moment < base - (time_t)(12 * NS_PER_HOUR / NS_PER_SEC))
		count = find_moments(t, complete_date(t, base_ns, 1), &moment);

	if (count == 0)
		return error_say(err, -EINVAL, "there is no such date or time as \"%s\"", text);
	if (count > 1) {
		error_say(err, -EINVAL, "\"%s\" came twice, as summer time ended", text);
		error_remedy(err, "add %s for the first, or %s", tzname[1], tzname[0]);
		return -EINVAL;
	}
	if (moment < 0 || (uint64_t)moment >= UINT64_MAX / NS_PER_SEC)
		return error_say(err, -ERANGE, "\"%s\" is out of range", text);
	*ret_ns = moment * NS_PER_SEC + t->fraction_ns;
	return 0;
}

/* "now", "10m", "-10m", "10 min ago". A bare number could as well be 14:03 or an epoch time. */
static bool parse_age(char *text, uint64_t *ret_ns)
{
	size_t length = strlen(text);

	*ret_ns = 0;
	if (strcasecmp(text, "now") == 0)
		return true;
	if (length > 3 && strcasecmp(text + length - 3, "ago") == 0)
		text[length - 3] = '\0';
	return text[strspn(text, "-0123456789. ")] &&
	       parse_duration(text + (*text == '-'), ret_ns) == 0;
}

/* Returns 1 for a calendar time, 0 for an age. */
static int parse_moment(const char *typed, uint64_t now_ns, uint64_t after_ns, uint64_t *ret_ns,
			struct error *err)
{
	struct calendar_time calendar;
	uint64_t age_ns;
	char text[128];

	snprintf(text, sizeof(text), "%s", typed + strspn(typed, BLANKS));
	for (size_t n = strlen(text); n > 0 && strchr(BLANKS, text[n - 1]); n--)
		text[n - 1] = '\0';

	if (text[0] == '@' && parse_duration(text + 1, ret_ns) == 0)
		return 1;
	if (parse_calendar(text, &calendar))
		return resolve_calendar(text, &calendar, now_ns, after_ns, ret_ns, err) ?: 1;
	if (parse_age(text, &age_ns)) {
		*ret_ns = now_ns - MIN(age_ns, now_ns);
		return 0;
	}
	error_say(err, -EINVAL, "cannot read \"%.100s\" as a time", typed);
	error_remedy(err, "write 10m, \"10 min ago\", 14:03, \"yesterday 14:03\", "
			  "2027-01-02T14:03:00Z, or @SECONDS since the epoch");
	return -EINVAL;
}

int wall_time_parse(const char *text, const char *since, uint64_t now_ns, uint64_t *ret_ns,
		    struct error *err)
{
	uint64_t since_ns = 0;
	int r = since ? parse_moment(since, now_ns, 0, &since_ns, err) : 0;

	if (r >= 0)
		r = parse_moment(text, now_ns, r > 0 ? since_ns : 0, ret_ns, err);
	return MIN(r, 0);
}

int time_range_parse(const char *since, const char *until, uint64_t now_ns, struct time_range *ret,
		     struct error *err)
{
	struct time_range range = TIME_RANGE_ALL;
	int r = since ? wall_time_parse(since, NULL, now_ns, &range.start_ns, err) : 0;

	if (r == 0 && until)
		r = wall_time_parse(until, since, now_ns, &range.end_ns, err);
	if (r < 0)
		return r;
	if (range.end_ns <= range.start_ns)
		return error_say(err, -EINVAL, "the range from %s to %s is empty",
				 format_local_time(range.start_ns).text,
				 format_local_time(range.end_ns).text);
	*ret = range;
	return 0;
}

struct time_range time_range_intersect(struct time_range a, struct time_range b)
{
	uint64_t start_ns = MAX(a.start_ns, b.start_ns), end_ns = MIN(a.end_ns, b.end_ns);

	return (struct time_range){ start_ns, MAX(start_ns, end_ns) };
}
