/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "log.h"

#include <stdarg.h>
#include <stdint.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/cleanup.h"
#include "base/text.h"

/* The variable may be inherited by a program whose output was sent elsewhere. */
static bool stderr_is_journal(void)
{
	struct stat status;
	char stream[48];

	if (!getenv("JOURNAL_STREAM") || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(stream, sizeof(stream), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	return text_equal(getenv("JOURNAL_STREAM"), stream);
}

struct journal_entry {
	struct iovec fields[6];
	int n_fields;
};

_printf_(2, 3) static void add_field(struct journal_entry *entry, const char *format, ...)
{
	va_list args;
	char *field;
	int length;

	va_start(args, format);
	length = vasprintf(&field, format, args);
	va_end(args);
	if (length >= 0)
		entry->fields[entry->n_fields++] = (struct iovec){ field, length };
}

static int send_to_journal(int priority, const char *subject, const struct error *err,
			   const char *line)
{
	struct journal_entry entry = {};
	int r;

	add_field(&entry, "MESSAGE=%s", line);
	add_field(&entry, "PRIORITY=%d", priority);
	add_field(&entry, "SYSLOG_IDENTIFIER=%s", log_identity.program);
	if (subject)
		add_field(&entry, "%s=%s", log_identity.subject_field, subject);
	if (err)
		add_field(&entry, "ERRNO=%d", -err->code);
	if (err && err->remedy[0])
		add_field(&entry, "PERFKEEP_REMEDY=%s", err->remedy);
	r = sd_journal_sendv(entry.fields, entry.n_fields);
	while (entry.n_fields > 0)
		free(entry.fields[--entry.n_fields].iov_base);
	return r;
}

static void emit(int priority, const char *subject, const struct error *err, const char *message)
{
	const char *remedy = err ? err->remedy : "";
	_cleanup_free_ char *printable = NULL;
	char line[1400];

	snprintf(line, sizeof(line), "%s%s%s%s%s", subject ?: "", subject ? ": " : "", message,
		 remedy[0] ? "; " : "", remedy);
	printable = text_printable(line);
	if (!printable || !stderr_is_journal() ||
	    send_to_journal(priority, subject, err, printable) < 0)
		fprintf(stderr, "%s: %s\n", log_identity.program, printable ?: "out of memory");
}

void log_message(int priority, const char *subject, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	emit(priority, subject, NULL, message);
}

void log_failure(const char *subject, const struct error *err)
{
	emit(LOG_ERR, subject, err, err->message);
}
