/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/store_clock.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#define CLOCK_FILE "clock"
#define STEP_MIN_NS ((int64_t)(2 * NS_PER_SEC))
/* Until 2116. Sums and differences of times within it cannot overflow. */
#define TIME_MAX_NS (INT64_MAX / 2 - 1)

struct clock_reading clock_reading_take(void)
{
	struct clock_reading now = {
		.boot_ns = (int64_t)clock_now_ns(CLOCK_BOOTTIME),
		.wall_ns = (int64_t)clock_now_ns(CLOCK_REALTIME),
	};

	boot_id_read(now.boot_id);
	return now;
}

static int64_t bounded(int64_t ns)
{
	return CLAMP(ns, -TIME_MAX_NS, TIME_MAX_NS);
}

static int64_t pass_time(struct store_clock *clock, int64_t elapsed_ns,
			 const struct clock_reading *now)
{
	struct clock_era *present = &clock->eras[0];
	int64_t before_ns = present->end_ns, offset_ns, step_ns;

	clock->last = *now;
	present->end_ns = bounded(before_ns + elapsed_ns);
	offset_ns = bounded(bounded(now->wall_ns) - present->end_ns);
	step_ns = offset_ns - present->wall_offset_ns;
	if (llabs(step_ns) < STEP_MIN_NS)
		return 0;

	clock->n_eras = MIN(clock->n_eras + 1, STORE_CLOCK_MAX_ERAS);
	memmove(present + 1, present, (clock->n_eras - 1) * sizeof(*present));
	present->start_ns = before_ns;
	present->wall_offset_ns = offset_ns;
	return step_ns;
}

int64_t store_clock_advance(struct store_clock *clock, const struct clock_reading *now)
{
	return pass_time(clock, now->boot_ns - clock->last.boot_ns, now);
}

static int64_t get_time(struct json_object *object, const char *key)
{
	return bounded(json_object_get_int64(json_get(object, key, json_type_int)));
}

static void read_file(struct store_clock *clock, int store_fd)
{
	_cleanup_(buffer_done) struct buffer text = {};
	_cleanup_json_ struct json_object *root = NULL;
	struct json_object *eras;

	if (file_read(store_fd, CLOCK_FILE, 16 * KIB, &text) == 0)
		json_parse(text.data, text.size, &root);
	snprintf(clock->last.boot_id, sizeof(clock->last.boot_id), "%s",
		 json_get_text(root, "boot_id") ?: "");
	clock->last.boot_ns = get_time(root, "boot_ns");
	clock->last.wall_ns = get_time(root, "wall_ns");
	eras = json_get(root, "eras", json_type_array);
	for (clock->n_eras = 0; clock->n_eras < MIN(json_length(eras), STORE_CLOCK_MAX_ERAS);) {
		struct json_object *era = json_object_array_get_idx(eras, clock->n_eras);

		clock->eras[clock->n_eras++] = (struct clock_era){
			get_time(era, "start_ns"),
			get_time(era, "end_ns"),
			get_time(era, "wall_offset_ns"),
		};
	}
}

int64_t store_clock_load(struct store_clock *clock, int store_fd, const struct clock_reading *now,
			 uint64_t max_absence_ns)
{
	int64_t elapsed_ns;

	read_file(clock, store_fd);
	if (clock->n_eras == 0) {
		*clock = (struct store_clock){ *now, { { 0, bounded(now->wall_ns), 0 } }, 1 };
		return 0;
	}
	elapsed_ns = bounded(now->wall_ns) - clock->last.wall_ns;
	/* The boot clock alone will not do: a time namespace can shift it. */
	if (text_equal(now->boot_id, clock->last.boot_id))
		elapsed_ns = MIN(elapsed_ns, now->boot_ns - clock->last.boot_ns);
	else if ((uint64_t)elapsed_ns > max_absence_ns)
		elapsed_ns = 0;
	return pass_time(clock, bounded(MAX(elapsed_ns, 0)), now);
}

static void set_time(struct json_object *object, const char *key, int64_t ns)
{
	json_set(object, key, json_object_new_int64(ns));
}

int store_clock_save(const struct store_clock *clock, int store_fd)
{
	_cleanup_json_ struct json_object *root = json_object_new_object();
	struct json_object *eras;
	const char *text;

	json_set_text(root, "boot_id", clock->last.boot_id);
	set_time(root, "boot_ns", clock->last.boot_ns);
	set_time(root, "wall_ns", clock->last.wall_ns);
	eras = json_set(root, "eras", json_object_new_array());
	for (size_t i = 0; i < clock->n_eras; i++) {
		struct json_object *era = json_append(eras, json_object_new_object());

		set_time(era, "start_ns", clock->eras[i].start_ns);
		set_time(era, "end_ns", clock->eras[i].end_ns);
		set_time(era, "wall_offset_ns", clock->eras[i].wall_offset_ns);
	}
	text = json_format(root);
	return text ? file_replace(store_fd, CLOCK_FILE, text, strlen(text), 0640) : -ENOMEM;
}

int64_t store_clock_from_wall_ns(const struct store_clock *clock, int64_t wall_ns)
{
	int64_t best_ns = 0, best_distance_ns = INT64_MAX;

	/* A time that no era has, because a crash cut one short, goes to the nearest. */
	for (size_t i = 0; i < clock->n_eras; i++) {
		const struct clock_era *era = &clock->eras[i];
		int64_t ns = bounded(bounded(wall_ns) - era->wall_offset_ns);
		int64_t distance_ns = MAX(MAX(era->start_ns - ns, ns - era->end_ns), 0);

		if (distance_ns < best_distance_ns) {
			best_distance_ns = distance_ns;
			best_ns = ns;
		}
	}
	return MIN(best_ns, store_clock_now_ns(clock));
}
