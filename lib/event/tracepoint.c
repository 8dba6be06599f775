/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/tracepoint.h"

#include <endian.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/mount.h>

#include "base/directory_names.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "event/host.h"

#define TRACEFS_FILE_MAX (16 * MIB)
#define NAME_SIZE (2 * NAME_MAX + 2)

/* Set at most once, before there are threads. */
static int retained_fd = -1;

/* A mount that is attached nowhere, and goes when its descriptor is closed. */
static int mount_privately(void)
{
	_cleanup_close_ int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

void tracepoint_retain_tracefs(void)
{
	if (access("/sys/kernel/tracing/events", F_OK) < 0 && errno == ENOENT)
		retained_fd = mount_privately();
}

static int open_tracefs(struct event_host *host, struct error *err)
{
	int r = 0;

	if (host->tracefs_fd >= 0)
		return 0;
	if (faccessat(host->root_fd, "sys/kernel/tracing/events", R_OK, AT_EACCESS) < 0)
		r = negative_errno();
	if (r == 0)
		host->tracefs_fd = openat(host->root_fd, "sys/kernel/tracing", O_PATH | O_CLOEXEC);
	else if (r == -ENOENT)
		host->tracefs_fd = retained_fd >= 0 ? fcntl(retained_fd, F_DUPFD_CLOEXEC, 0) :
						      mount_privately();
	if (host->tracefs_fd >= 0)
		return 0;

	error_set(err, r < 0 ? r : -EIO, "cannot read the tracepoints in /sys/kernel/tracing");
	error_remedy(err, r == -ENOENT ? "run \"mount -t tracefs tracefs /sys/kernel/tracing\"" :
					 "run as root, or with CAP_DAC_READ_SEARCH");
	return -EACCES;
}

static int visit_system(int tracefs_fd, const char *system, const char *pattern,
			tracepoint_fn visit, void *context)
{
	_cleanup_(directory_names_done) struct directory_names events = {};
	char path[NAME_SIZE + 16], name[NAME_SIZE];
	int r;

	snprintf(path, sizeof(path), "events/%s", system);
	r = directory_list(tracefs_fd, path, &events);
	if (r < 0)
		return r == -ENOMEM ? r : 0; /* control files lie among the systems */
	for (size_t i = 0; r >= 0 && i < events.count; i++) {
		int64_t id;

		snprintf(path, sizeof(path), "events/%s/%s/id", system, events.names[i]);
		snprintf(name, sizeof(name), "%s:%s", system, events.names[i]);
		if (fnmatch(pattern, events.names[i], 0) == 0 &&
		    file_read_int(tracefs_fd, path, &id) == 0)
			r = visit(name, id, context);
	}
	return r;
}

int tracepoint_foreach(struct event_host *host, const char *pattern, tracepoint_fn visit,
		       void *context, struct error *err)
{
	_cleanup_(directory_names_done) struct directory_names systems = {};
	const char *colon = strchrnul(pattern, ':');
	_cleanup_free_ char *system = strndup(pattern, colon - pattern);
	int r = system ? open_tracefs(host, err) : error_oom(err);

	if (r < 0)
		return r;
	r = directory_list(host->tracefs_fd, "events", &systems);
	if (r < 0)
		return error_set(err, r, "cannot list the tracepoints");
	for (size_t i = 0; r >= 0 && *colon && i < systems.count; i++)
		if (fnmatch(system, systems.names[i], 0) == 0)
			r = visit_system(host->tracefs_fd, systems.names[i], colon + 1, visit,
					 context);
	return r == -ENOMEM ? error_oom(err) : r;
}

static int read_format(struct event_host *host, const char *name, struct buffer *out)
{
	const char *colon = strchr(name, ':');
	char path[NAME_SIZE + 16];

	if (!colon)
		return -ENOENT;
	snprintf(path, sizeof(path), "events/%.*s/%.*s/format", (int)(colon - name), name,
		 (int)strcspn(colon + 1, ":/"), colon + 1);
	return file_read(host->tracefs_fd, path, TRACEFS_FILE_MAX, out);
}

struct format_writer {
	struct event_host *host;
	const struct event_list *list;
	struct buffer *out;
	struct error *err;
	struct buffer systems;
	uint32_t n_systems;
};

static void add_string(struct buffer *out, const char *text)
{
	buffer_add(out, text, strlen(text) + 1);
}

/* Each format is filed as a system with one event: readers do not mind a system that recurs. */
static int add_format(const char *name, uint64_t id, void *context)
{
	_cleanup_(buffer_done) struct buffer format = {};
	struct format_writer *w = context;
	bool wanted = false;
	int r;

	for (size_t i = 0; !wanted && i < w->list->count; i++)
		wanted = w->list->events[i].attr.type == PERF_TYPE_TRACEPOINT &&
			 w->list->events[i].attr.config == id;
	if (!wanted)
		return 0;
	r = read_format(w->host, name, &format);
	if (r < 0)
		return error_set(w->err, r, "cannot read the format of %s", name);
	buffer_add(&w->systems, name, strcspn(name, ":"));
	buffer_add_zeros(&w->systems, 1);
	buffer_add_u32(&w->systems, 1);
	buffer_add_u64(&w->systems, format.size);
	buffer_add(&w->systems, format.data, format.size);
	w->n_systems++;
	return 0;
}

static int add_header_file(struct format_writer *w, const char *name)
{
	_cleanup_(buffer_done) struct buffer file = {};
	char path[32];
	int r;

	snprintf(path, sizeof(path), "events/%s", name);
	r = file_read(w->host->tracefs_fd, path, TRACEFS_FILE_MAX, &file);
	if (r < 0)
		return error_set(w->err, r, "cannot read %s in tracefs", path);
	add_string(w->out, name);
	buffer_add_u64(w->out, file.size);
	buffer_add(w->out, file.data, file.size);
	return 0;
}

/* The layout is version 6 of trace-cmd's, which perf calls 0.6. */
static int add_tracing_data(struct format_writer *w)
{
	const uint8_t machine[] = { BYTE_ORDER == BIG_ENDIAN, sizeof(long) };
	_cleanup_(buffer_done) struct buffer strings = {};
	struct buffer *out = w->out;
	int r;

	add_string(out, "\027\010\104tracing0.6");
	buffer_add(out, machine, sizeof(machine));
	buffer_add_u32(out, sysconf(_SC_PAGESIZE));
	r = add_header_file(w, "header_page");
	if (r == 0)
		r = add_header_file(w, "header_event");
	if (r < 0)
		return r;
	buffer_add_u32(out, 0); /* ftrace's own events */
	buffer_add_u32(out, w->n_systems);
	buffer_add(out, w->systems.data, w->systems.size);
	buffer_add_u32(out, 0); /* kallsyms */
	/* Constant strings that fields point to. A locked-down kernel withholds them. */
	if (file_read(w->host->tracefs_fd, "printk_formats", TRACEFS_FILE_MAX, &strings) < 0)
		strings.size = 0;
	buffer_add_u32(out, strings.size);
	buffer_add(out, strings.data, strings.size);
	buffer_add_u64(out, 0); /* command names */
	return out->failed || w->systems.failed ? error_oom(w->err) : 0;
}

int tracepoint_encode_formats(const struct event_list *list, struct buffer *out, struct error *err)
{
	_cleanup_(event_host_freep) struct event_host *host = NULL;
	struct format_writer w = { .list = list, .out = out, .err = err };
	bool any = false;
	int r;

	for (size_t i = 0; i < list->count; i++)
		any |= list->events[i].attr.type == PERF_TYPE_TRACEPOINT;
	if (!any)
		return 0;
	r = event_host_new("/", NULL, &host, err);
	if (r < 0)
		return r;
	w.host = host;
	/* By number, since a term may have renamed an event or given nothing but its number. */
	r = tracepoint_foreach(host, "*:*", add_format, &w, err);
	if (r == 0)
		r = add_tracing_data(&w);
	buffer_done(&w.systems);
	return r;
}

/* From a line such as "\tfield:char comm[16];\toffset:8;". Returns the length. */
static size_t find_field_name(const char *declaration, const char **ret)
{
	const char *end = strchrnul(declaration, ';'), *start;

	if (end[-1] == ']')
		end = memrchr(declaration, '[', end - declaration) ?: end;
	for (start = end; start > declaration && !strchr(" *:", start[-1]);)
		start--;
	*ret = start;
	return end - start;
}

int tracepoint_explain_filter(const struct event *event, int code, struct error *err)
{
	_cleanup_(event_host_freep) struct event_host *host = NULL;
	_cleanup_(buffer_done) struct buffer format = {}, names = {};

	error_set(err, code, "the kernel refuses the filter \"%.300s\" on %s", event->filter,
		  event->name);
	if (event_host_new("/", NULL, &host, NULL) < 0 || open_tracefs(host, NULL) < 0 ||
	    read_format(host, event->name, &format) < 0)
		return code;
	for (const char *line = (char *)format.data; (line = strstr(line, "\tfield:")); line++) {
		const char *field;
		size_t length = find_field_name(line, &field);

		if (text_after(field, "common_"))
			continue;
		buffer_add(&names, field, length);
		buffer_add(&names, ", ", 2);
	}
	add_string(&names, "common_pid");
	if (!names.failed)
		error_remedy(err, "its fields are %s", (char *)names.data);
	return code;
}
