/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "s3_bucket.h"

#include <sys/stat.h>

#include "base/text.h"

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define UNRESERVED LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-._~"
#define REGION_MAX 63 /* libcurl takes no more */

int s3_check_region(const char *value, struct error *err)
{
	if (value[strspn(value, UNRESERVED)] || strlen(value) > REGION_MAX)
		return error_say(err, -EINVAL, "expected a region's name, such as eu-west-1");
	return 0;
}

int s3_bucket_check(const struct section *section, struct error *err)
{
	const char *path = strchrnul(strstr(section_text(section, "url"), "//") + 2, '/');
	int n_ids =
		!!section_text(section, "access-key") + !!section_text(section, "access-key-file");
	bool has_secret = section_text(section, "secret-key-file");

	/* libcurl signs a path as it is written, and S3 checks the way that it would write it. */
	if (path[strspn(path, UNRESERVED "/")] || strstr(path, "//"))
		return error_say(err, -EINVAL,
				 "the bucket and prefix of [export %s] must be letters, digits and "
				 "\"-._~\", between single slashes",
				 section->name);
	if (n_ids != has_secret || (!has_secret && section_text(section, "session-token-file")))
		return error_say(err, -EINVAL,
				 "[export %s] needs \"secret-key-file\", and one of \"access-key\" "
				 "and \"access-key-file\"",
				 section->name);
	return 0;
}

/*
 * S3 does not look into an object, so only its size can be at fault. The 400 that it gives for a
 * wrong region, an expired token or a slow upload must lose nothing.
 */
enum verdict s3_bucket_judge(const struct http_response *response, enum verdict usual)
{
	if (usual != VERDICT_REFUSED && usual != VERDICT_TOO_LARGE)
		return usual;
	if (usual == VERDICT_TOO_LARGE ||
	    strstr((const char *)response->body.data, "<Code>EntityTooLarge</Code>"))
		return VERDICT_REFUSED;
	return VERDICT_RETRY;
}

static int sign(void *context, struct http_client *client, struct error *err)
{
	const struct section *section = courier_section(context);
	const char *id = section_text(section, "access-key"), *secret = NULL, *token = NULL;
	char scope[sizeof("aws:amz::s3") + REGION_MAX];
	CURL *curl = http_handle(client);
	int r = id ? 0 : http_secret(client, "access-key-file", &id, err);

	r = r ?: http_secret(client, "secret-key-file", &secret, err);
	if (r == 0 && section_text(section, "session-token-file"))
		r = http_secret(client, "session-token-file", &token, err) ?:
			    http_add_header(client, "X-Amz-Security-Token", token, err);
	/* libcurl cannot hash a body that it has yet to read. */
	r = r ?: http_add_header(client, "X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD", err);
	if (r < 0)
		return r;
	snprintf(scope, sizeof(scope), "aws:amz:%s:s3", section_text(section, "region"));
	if (curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope) ||
	    curl_easy_setopt(curl, CURLOPT_USERNAME, id) ||
	    curl_easy_setopt(curl, CURLOPT_PASSWORD, secret))
		return error_say(err, -ENOTSUP, "libcurl cannot sign for S3");
	return 0;
}

int s3_bucket_put(struct courier *courier, const char *key, int fd, struct error *err)
{
	static const char *const headers[] = { "Content-Type: application/octet-stream", NULL };
	const struct section *section = courier_section(courier);
	_cleanup_(http_response_done) struct http_response response = {};
	_cleanup_free_ char *url = NULL;
	char path[PATH_MAX];
	struct stat st;
	int verdict;

	if (fstat(fd, &st) < 0)
		return error_errno(err, "cannot read what goes to %s", key);
	snprintf(path, sizeof(path), "/%s", key);
	url = http_url_with(section, path);
	if (!url)
		return error_oom(err);
	verdict =
		courier_send(courier,
			     &(struct http_request){
				     .method = "PUT",
				     .url = url,
				     .headers = headers,
				     .body_fd = fd,
				     .body_size = st.st_size,
				     .sign = section_text(section, "secret-key-file") ? sign : NULL,
				     .context = courier,
			     },
			     &response);
	return verdict < 0 ? verdict : verdict == VERDICT_ACCEPTED;
}
