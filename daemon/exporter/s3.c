/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "s3.h"

#include "perfdata/input.h"
#include "s3_bucket.h"
#include "s3_symbols.h"

/* All that lasts from one segment to the next is on the disk. */
static int open_s3(struct courier *courier, void **ret_state, _unused_ struct error *err)
{
	*ret_state = courier;
	return 0;
}

static void close_s3(_unused_ void *state)
{
}

static int find_host(const struct courier *courier, struct bucket_host *ret, struct error *err)
{
	if (bucket_host_make(courier_host(courier), ret) == 0)
		return 0;
	error_say(err, -EINVAL, "the host's name is empty, or too long for a key");
	error_remedy(err, "give it another with \"host\"");
	return -EINVAL;
}

static int deliver(void *courier, const struct parcel *parcel, struct error *err)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	const struct unsent_segment *segment = parcel->segment;
	const struct segment_info *info;
	struct bucket_host host;
	struct bucket_key key;
	int r = find_host(courier, &host, err);

	if (r < 0)
		return r;
	r = perfdata_input_new(parcel->fd, &input, err);
	if (r < 0) {
		error_prefix(err, "%s", parcel->path);
		return r == -ENOMEM || r == -EIO ? r : -EBADMSG;
	}
	info = &perfdata_input_summary(input)->info;
	key = bucket_segment_key(&host, segment->session.text, &segment->name);
	r = s3_symbols_send(courier, &host, info, err);
	if (r == -EIO)
		return -EAGAIN; /* the segment is sound, and must not be passed over */
	r = r ?: s3_bucket_put(courier, key.text, parcel->fd, err);
	if (r < 0)
		return r;
	courier_count(courier, r > 0 ? EXPORT_SENT_SAMPLES : EXPORT_REFUSED_SAMPLES, info->samples);
	return 0;
}

static int tend(void *courier, struct error *err)
{
	struct bucket_host host;

	return find_host(courier, &host, err) ?: s3_symbols_refresh(courier, &host, err);
}

const struct destination_type s3_type = {
	.name = "s3",
	.check = s3_bucket_check,
	.open = open_s3,
	.close = close_s3,
	.deliver = deliver,
	.tend = tend,
	.judge = s3_bucket_judge,
};
