/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "exporter.h"

#include <malloc.h>
#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "courier.h"
#include "log.h"
#include "roster.h"
#include "signals.h"

#define UPKEEP_INTERVAL_NS (20 * NS_PER_SEC)

/* On the metrics server's thread, which stops before the couriers do. */
static struct json_object *describe_destinations(void *context)
{
	const struct exporter *exporter = context;
	struct json_object *destinations = json_object_new_array();

	for (size_t i = 0; i < exporter->n_couriers; i++)
		json_append(destinations, courier_describe(exporter->couriers[i]));
	return destinations;
}

/* A port that is taken must not keep data from leaving, so upkeep tries again, with err NULL. */
static int serve_metrics(struct exporter *exporter, struct error *err)
{
	if (exporter->metrics_server)
		return 0;
	return metrics_server_start(section_text(&exporter->settings.metrics, "listen"),
				    &exporter->metrics, &exporter->metrics_server, err);
}

/* Starts all that the settings ask for. */
static int start_work(struct exporter *exporter, struct error *err)
{
	const struct settings *settings = &exporter->settings;
	struct error unlisted, unserved;

	exporter->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (exporter->stop_fd < 0)
		return error_errno(err, "cannot create an eventfd");
	for (size_t i = 0; i < settings->n_destinations; i++) {
		if (courier_start(&settings->destinations[i], exporter->store, exporter->stop_fd,
				  &exporter->couriers[i], err) < 0) {
			error_prefix(err, "%s", settings->destinations[i].name);
			return err->code;
		}
		exporter->n_couriers++;
	}
	if (roster_write(exporter->roster_fd, settings, &unlisted) < 0)
		log_failure(NULL, &unlisted);
	if (serve_metrics(exporter, &unserved) < 0)
		log_failure("metrics", &unserved);
	sd_notifyf(false, "READY=1\nSTATUS=destinations: %zu", exporter->n_couriers);
	return 0;
}

static void stop_work(struct exporter *exporter)
{
	eventfd_write(exporter->stop_fd, 1);
	metrics_server_stop(take_ptr(exporter->metrics_server));
	while (exporter->n_couriers > 0)
		courier_free(exporter->couriers[--exporter->n_couriers]);
	closep(&exporter->stop_fd);
}

static int load_settings(const struct arguments *arguments, struct settings *settings,
			 struct error *err)
{
	const char *fallback = config_default_exists() ? CONFIG_DEFAULT_PATH : NULL;

	return settings_load(settings, arguments->config ?: fallback, err);
}

static void reload(struct exporter *exporter)
{
	struct settings fresh = {};
	struct error err;

	if (load_settings(exporter->arguments, &fresh, &err) < 0) {
		error_prefix(&err, "keeping the old configuration");
		log_failure(NULL, &err);
		settings_done(&fresh);
		return;
	}
	stop_work(exporter);
	settings_done(&exporter->settings);
	exporter->settings = fresh;
	if (start_work(exporter, &exporter->failure) < 0)
		sd_event_exit(exporter->loop, 0);
	else
		log_message(LOG_INFO, NULL, "reloaded");
}

static int on_signal(_unused_ sd_event_source *source, const struct signalfd_siginfo *info,
		     void *userdata)
{
	struct exporter *exporter = userdata;

	if (info->ssi_signo == SIGHUP)
		reload(exporter);
	else
		sd_event_exit(exporter->loop, 0);
	return 0;
}

/*
 * The store may be deleted at any time. If we may not make our part again, a restart by systemd
 * does.
 */
static void keep_up(void *context)
{
	struct exporter *exporter = context;

	malloc_trim(0); /* requests and reloads leave holes in the heap */
	serve_metrics(exporter, NULL);
	if (!roster_is_lost(exporter->roster_fd))
		return;
	closep(&exporter->roster_fd);
	exporter->roster_fd = roster_claim(exporter->store, &exporter->failure);
	if (exporter->roster_fd < 0 ||
	    roster_write(exporter->roster_fd, &exporter->settings, &exporter->failure) < 0)
		sd_event_exit(exporter->loop, 0);
}

static int set_up_loop(struct exporter *exporter, struct error *err)
{
	int r = sd_event_new(&exporter->loop);

	if (r >= 0)
		r = signals_watch(exporter->loop, on_signal, exporter);
	if (r >= 0)
		r = timer_init(&exporter->upkeep, exporter->loop, keep_up, exporter);
	if (r < 0)
		return error_set(err, r, "cannot set up the event loop");
	timer_every(&exporter->upkeep, UPKEEP_INTERVAL_NS);
	return 0;
}

static void exporter_done(struct exporter *exporter)
{
	stop_work(exporter);
	settings_done(&exporter->settings);
	metrics_done(&exporter->metrics);
	closep(&exporter->roster_fd);
	timer_done(&exporter->upkeep);
	sd_event_unref(exporter->loop);
}

int exporter_run(const struct arguments *arguments, struct error *err)
{
	_cleanup_(exporter_done) struct exporter exporter = {
		.arguments = arguments,
		.store = store_directory(arguments->store),
		.metrics = { store_directory(arguments->store), arguments->socket,
			     describe_destinations, .context = &exporter },
		.roster_fd = -1,
		.stop_fd = -1,
	};
	int r = set_up_loop(&exporter, err) ?: load_settings(arguments, &exporter.settings, err);

	if (r < 0)
		return r;
	exporter.roster_fd = roster_claim(exporter.store, err);
	r = exporter.roster_fd < 0 ? exporter.roster_fd : start_work(&exporter, err);
	if (r < 0)
		return r;
	r = sd_event_loop(exporter.loop);
	if (r < 0)
		return error_set(err, r, "the event loop failed");
	*err = exporter.failure;
	return err->code;
}
