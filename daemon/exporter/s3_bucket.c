/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "s3_bucket.h"

#include <openssl/evp.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "http_syntax.h"

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define UNRESERVED LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-._~"
#define REGION_MAX 63 /* libcurl takes no more */

struct upload {
	const struct section *section;
	const char *key;
	struct http_request request;
	uint8_t md5[2 * EVP_MAX_MD_SIZE]; /* in base64 */
	uint64_t changed_ns; /* the file's ctime when that was computed */
};

DEFINE_CLEANUP(EVP_MD *, EVP_MD_free)
DEFINE_CLEANUP(EVP_MD_CTX *, EVP_MD_CTX_free)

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

/* MD5 is the one checksum that every S3 server knows. It is no secret's guard, so FIPS is moot. */
static int compute_md5(struct upload *upload, struct error *err)
{
	_cleanup_(EVP_MD_freep) EVP_MD *md5 = EVP_MD_fetch(NULL, "MD5", "-fips");
	_cleanup_(EVP_MD_CTX_freep) EVP_MD_CTX *state = EVP_MD_CTX_new();
	uint8_t chunk[16 * KIB], digest[EVP_MAX_MD_SIZE];
	uint64_t size_bytes = upload->request.body_size;
	bool works = md5 && state && EVP_DigestInit(state, md5);
	unsigned length;

	for (uint64_t offset = 0; works && offset < size_bytes; offset += sizeof(chunk)) {
		size_t size = MIN(sizeof(chunk), size_bytes - offset);
		int r = file_pread_all(upload->request.body_fd, chunk, size, offset);

		if (r < 0)
			return error_set(err, r, "cannot read what goes to %s", upload->key);
		works = EVP_DigestUpdate(state, chunk, size);
	}
	if (!works || !EVP_DigestFinal(state, digest, &length))
		return error_say(err, -ENOTSUP, "libcrypto cannot compute an MD5");
	EVP_EncodeBlock(upload->md5, digest, (int)length);
	return 0;
}

/* Between two attempts, the recorder may mend a segment that a fault left open. */
static int measure(struct upload *upload, struct error *err)
{
	struct stat st;
	int r;

	if (fstat(upload->request.body_fd, &st) < 0)
		return error_errno(err, "cannot read what goes to %s", upload->key);
	if (upload->md5[0] && timespec_to_ns(st.st_ctim) == upload->changed_ns)
		return 0;
	upload->request.body_size = st.st_size;
	r = compute_md5(upload, err);
	if (r == 0)
		upload->changed_ns = timespec_to_ns(st.st_ctim);
	return r;
}

static int sign(const struct section *section, struct http_client *client, struct error *err)
{
	const char *id = section_text(section, "access-key"), *secret = NULL, *token = NULL;
	char scope[sizeof("aws:amz::s3") + REGION_MAX];
	CURL *curl = http_handle(client);
	int r = id ? 0 : http_secret(client, "access-key-file", &id, err);

	r = r ?: http_secret(client, "secret-key-file", &secret, err);
	if (r == 0 && section_text(section, "session-token-file"))
		r = http_secret(client, "session-token-file", &token, err) ?:
			    http_add_header(client, "X-Amz-Security-Token", token, err);
	/* The signature covers the body through its checksum. */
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

static int prepare(void *context, struct http_client *client, struct error *err)
{
	struct upload *upload = context;
	int r = measure(upload, err);

	r = r ?: http_add_header(client, "Content-MD5", (const char *)upload->md5, err);
	if (r < 0 || !section_text(upload->section, "secret-key-file"))
		return r;
	return sign(upload->section, client, err);
}

int s3_bucket_put(struct courier *courier, const char *key, int fd, struct error *err)
{
	static const char *const headers[] = { "Content-Type: application/octet-stream", NULL };
	struct upload upload = {
		.section = courier_section(courier),
		.key = key,
		.request = { .method = "PUT",
			     .headers = headers,
			     .body_fd = fd,
			     .prepare = prepare,
			     .context = &upload },
	};
	_cleanup_(http_response_done) struct http_response response = {};
	_cleanup_free_ char *url = NULL;
	char path[PATH_MAX];
	int r = measure(&upload, err);

	if (r < 0)
		return r;
	snprintf(path, sizeof(path), "/%s", key);
	upload.request.url = url = http_url_with(section_text(upload.section, "url"), path);
	if (!url)
		return error_oom(err);
	r = courier_send(courier, &upload.request, &response);
	return r < 0 ? r : r == VERDICT_ACCEPTED;
}
