/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "http_syntax.h"

#include <ctype.h>
#include <curl/curl.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/quantity.h"
#include "base/text.h"

#define URL_MAX_BYTES 500

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)

static bool has_part(CURLU *url, CURLUPart part)
{
	char *text = NULL;
	bool found = curl_url_get(url, part, &text, 0) == CURLUE_OK;

	curl_free(text);
	return found;
}

static int check_address(const char *value, const char *keys_for_login, struct error *err)
{
	_cleanup_(curl_url_cleanupp) CURLU *url = curl_url();
	CURLUcode code;

	if (!url)
		return error_oom(err);
	if (strlen(value) > URL_MAX_BYTES)
		return error_say(err, -E2BIG, "past the limit of %d bytes", URL_MAX_BYTES);
	code = curl_url_set(url, CURLUPART_URL, value,
			    CURLU_NON_SUPPORT_SCHEME | CURLU_DEFAULT_SCHEME);
	if (code != CURLUE_OK)
		return error_say(err, -EINVAL, "%s", curl_url_strerror(code));
	if (has_part(url, CURLUPART_USER))
		return error_say(err, -EINVAL, "a login here would show in status: use %s",
				 keys_for_login);
	if (strpbrk(value, "?#"))
		return error_say(err, -EINVAL, "expected a base URL, with no \"?\" or \"#\"");
	return 0;
}

int http_check_url(const char *value, struct error *err)
{
	bool is_http =
		strncasecmp(value, "http://", 7) == 0 || strncasecmp(value, "https://", 8) == 0;

	/* Where a template has left out the host, libcurl would take the path for it. */
	if (!is_http || strstr(value, "//")[2] == '/')
		return error_say(err, -EINVAL, "expected http://HOST or https://HOST");
	return check_address(value, "user and password-file", err);
}

bool http_proxy_is_none(const char *proxy)
{
	bool flag;

	return strcasecmp(proxy, "none") == 0 || (parse_bool(proxy, &flag) == 0 && !flag);
}

int http_check_proxy(const char *value, struct error *err)
{
	return check_address(value, "proxy-user and proxy-password-file", err);
}

int http_check_value(const char *value, struct error *err)
{
	for (; *value; value++)
		if (iscntrl((unsigned char)*value) && *value != '\t')
			return error_say(err, -EINVAL, "expected text without control characters");
	return 0;
}

int http_check_header(const char *value, struct error *err)
{
	size_t length = 0;

	while (isalnum((unsigned char)value[length]) ||
	       (value[length] && strchr("-_.", value[length])))
		length++;
	if (length == 0 || value[length] != ':')
		return error_say(err, -EINVAL, "expected \"Name: value\"");
	return http_check_value(value, err);
}

char *http_url_with(const char *base, const char *path)
{
	size_t length = strlen(base), path_length = strlen(path);
	char *url;

	while (base[length - 1] == '/')
		length--;
	if (length > path_length && strncmp(base + length - path_length, path, path_length) == 0)
		length -= path_length;
	return asprintf(&url, "%.*s%s", (int)length, base, path) < 0 ? NULL : url;
}
