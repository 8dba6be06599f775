/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/segment_info.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#define MAX_GAPS 256
#define MAX_BODY_BYTES (16 * MIB)

int segment_info_add_gap(struct segment_info *info, const struct segment_gap *gap)
{
	struct segment_gap *last = info->n_gaps ? &info->gaps[info->n_gaps - 1] : NULL;

	/* Past the cap, the last gap grows to cover the later ones. */
	if (last && (info->n_gaps == MAX_GAPS ||
		     (gap->start_ns <= last->end_ns && text_equal(gap->cause, last->cause)))) {
		last->end_ns = MAX(last->end_ns, gap->end_ns);
		return 0;
	}
	if (array_reserve(info->gaps, info->gaps_capacity, info->n_gaps + 1) < 0)
		return -ENOMEM;
	info->gaps[info->n_gaps++] = *gap;
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct build_id));
}

static void drop_repeated_ids(struct segment_info *info)
{
	size_t kept = 0;

	if (info->n_build_ids == 0)
		return;
	qsort(info->build_ids, info->n_build_ids, sizeof(*info->build_ids), compare_ids);
	for (size_t i = 1; i < info->n_build_ids; i++)
		if (compare_ids(&info->build_ids[kept], &info->build_ids[i]) != 0)
			info->build_ids[++kept] = info->build_ids[i];
	info->n_build_ids = kept + 1;
}

int segment_info_add_build_id(struct segment_info *info, const struct build_id *id)
{
	size_t needed = info->n_build_ids + 1;

	if (needed > info->build_ids_capacity) {
		drop_repeated_ids(info);
		needed = 2 * info->n_build_ids + 1;
	}
	if (array_reserve(info->build_ids, info->build_ids_capacity, needed) < 0)
		return -ENOMEM;
	info->build_ids[info->n_build_ids++] = *id;
	return 0;
}

static void encode_sealed_part(struct segment_info *info, struct json_object *root)
{
	struct json_object *ids;

	if (info->recovered)
		json_set_bool(root, "recovered", true);
	if (info->paused)
		json_set_bool(root, "paused", true);
	json_set_u64(root, "end_ns", info->end_ns);
	json_set_u64(root, "samples", info->samples);
	json_set_u64(root, "lost", info->lost);
	json_set_u64(root, "raw_bytes", info->raw_bytes);
	json_set_u64(root, "data_hash", info->data_hash);
	ids = json_set(root, "build_ids", json_object_new_array());
	drop_repeated_ids(info);
	for (size_t i = 0; i < info->n_build_ids; i++)
		json_append(ids, json_new_text(build_id_format(&info->build_ids[i]).text));
}

void segment_info_encode(struct segment_info *info, struct buffer *out)
{
	_cleanup_json_ struct json_object *root = json_object_new_object();
	struct json_object *gaps;
	const char *text;

	json_set_u64(root, "version", SEGMENT_INFO_VERSION);
	json_set_text(root, "boot_id", info->boot_id);
	json_set_text(root, "kallsyms_id", build_id_format(&info->kallsyms_id).text);
	json_set_u64(root, "start_ns", info->start_ns);
	gaps = json_set(root, "gaps", json_object_new_array());
	for (size_t i = 0; i < info->n_gaps; i++) {
		struct json_object *gap = json_append(gaps, json_object_new_object());

		json_set_u64(gap, "start_ns", info->gaps[i].start_ns);
		json_set_u64(gap, "end_ns", info->gaps[i].end_ns);
		json_set_text(gap, "cause", info->gaps[i].cause);
	}
	json_set_bool(root, "sealed", info->sealed);
	if (info->sealed)
		encode_sealed_part(info, root);

	text = json_format(root);
	if (text)
		buffer_add(out, text, strlen(text));
	else
		out->failed = true;
}

static int decode_lists(struct json_object *root, struct segment_info *info)
{
	struct json_object *gaps = json_get(root, "gaps", json_type_array);
	struct json_object *ids = json_get(root, "build_ids", json_type_array);
	int r = 0;

	for (size_t i = 0; r == 0 && i < json_length(gaps); i++) {
		struct json_object *item = json_object_array_get_idx(gaps, i);
		struct segment_gap gap = {
			.start_ns = json_get_u64(item, "start_ns"),
			.end_ns = json_get_u64(item, "end_ns"),
		};

		snprintf(gap.cause, sizeof(gap.cause), "%s", json_get_text(item, "cause") ?: "");
		r = segment_info_add_gap(info, &gap);
	}
	for (size_t i = 0; r == 0 && i < json_length(ids); i++) {
		struct build_id id;

		r = build_id_parse(json_object_get_string(json_object_array_get_idx(ids, i)) ?: "",
				   &id);
		if (r == 0)
			r = segment_info_add_build_id(info, &id);
	}
	return r;
}

int segment_info_decode(const void *body, size_t size, struct segment_info *ret, struct error *err)
{
	_cleanup_json_ struct json_object *root = NULL;
	struct segment_info info = {};
	uint64_t version;
	int r;

	if (size <= MAX_BODY_BYTES && json_parse(body, size, &root) == -ENOMEM)
		return error_oom(err);
	version = json_get_u64(root, "version");
	if (version == 0)
		return error_say(err, -EBADMSG, "perfkeep's own section is damaged");
	if (version > SEGMENT_INFO_VERSION)
		return error_say(err, -EPROTONOSUPPORT,
				 "written by a newer perfkeep (section version %" PRIu64 ")",
				 version);

	snprintf(info.boot_id, sizeof(info.boot_id), "%s", json_get_text(root, "boot_id") ?: "");
	build_id_parse(json_get_text(root, "kallsyms_id") ?: "", &info.kallsyms_id);
	info.start_ns = json_get_u64(root, "start_ns");
	info.sealed = json_get_bool(root, "sealed");
	info.recovered = json_get_bool(root, "recovered");
	info.paused = json_get_bool(root, "paused");
	info.end_ns = json_get_u64(root, "end_ns");
	info.samples = json_get_u64(root, "samples");
	info.lost = json_get_u64(root, "lost");
	info.raw_bytes = json_get_u64(root, "raw_bytes");
	info.data_hash = json_get_u64(root, "data_hash");
	r = decode_lists(root, &info);
	if (r < 0) {
		segment_info_done(&info);
		return error_set(err, r, "cannot read perfkeep's own section");
	}
	*ret = info;
	return 0;
}

void segment_info_done(struct segment_info *info)
{
	free(info->gaps);
	free(info->build_ids);
	*info = (struct segment_info){};
}
