/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "governor.h"

#include <inttypes.h>
#include <math.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/json.h"
#include "log.h"
#include "manager.h"
#include "session.h"

#define INTERVAL_NS (5 * NS_PER_SEC)

struct rate_note {
	char text[160];
};

static double budget_percent(const struct manager *manager)
{
	uint64_t ppm = manager->config.limits.cpu_budget_ppm;

	return ppm == LIMIT_OFF ? INFINITY : (double)ppm / 10000;
}

static struct rate_note explain_rate(const struct session *session)
{
	struct recording_status status;
	struct rate_note note;
	uint64_t asked_hz;

	recording_status(session->recording, &status);
	asked_hz = status.plan->frequency_hz;
	if (session->cpu.share == 1)
		snprintf(note.text, sizeof(note.text),
			 "back at %" PRIu64 " Hz, within the CPU budget", asked_hz);
	else
		snprintf(note.text, sizeof(note.text),
			 "sampling at %" PRIu64 " Hz, not %" PRIu64
			 ", to keep within the CPU budget of %g%%; see cpu-budget",
			 (uint64_t)((double)asked_hz * session->cpu.share), asked_hz,
			 budget_percent(session->manager));
	return note;
}

static size_t gather_accounts(struct manager *manager, struct cpu_account **ret)
{
	struct session *session;
	size_t count = 0;

	DL_FOREACH(manager->sessions, session) {
		if (session->recording) {
			session->cpu.cpu_ns = recording_cpu_ns(session->recording);
			ret[count++] = &session->cpu;
		}
	}
	return count;
}

static void decide(struct manager *manager, struct cpu_account **accounts, size_t count)
{
	struct cpu_budget *budget = &manager->governor.budget;
	double limit_cpus = budget_percent(manager) / 100 * (double)sysconf(_SC_NPROCESSORS_ONLN);
	double before[MAX_RUNNING_SESSIONS];
	bool was_exceeded = budget->exceeded;

	for (size_t i = 0; i < count; i++)
		before[i] = accounts[i]->share;
	cpu_budget_decide(budget, limit_cpus, accounts, count);
	for (size_t i = 0; i < count; i++) {
		struct session *session = container_of(accounts[i], struct session, cpu);

		if (session->cpu.share == before[i])
			continue;
		recording_scale_frequency(session->recording, session->cpu.share);
		log_message(session->cpu.share < before[i] ? LOG_WARNING : LOG_INFO, session->name,
			    "%s", explain_rate(session).text);
	}
	if (budget->exceeded && !was_exceeded)
		log_message(LOG_WARNING, NULL,
			    "over the CPU budget of %g%%, with work that no lower rate can save",
			    budget_percent(manager));
}

void governor_review(struct manager *manager)
{
	struct cpu_account *accounts[MAX_RUNNING_SESSIONS];

	decide(manager, accounts, gather_accounts(manager, accounts));
}

static void on_interval(void *context)
{
	struct cpu_account *accounts[MAX_RUNNING_SESSIONS];
	struct manager *manager = context;
	size_t count = gather_accounts(manager, accounts);

	cpu_budget_measure(&manager->governor.budget, clock_now_ns(CLOCK_MONOTONIC),
			   clock_now_ns(CLOCK_PROCESS_CPUTIME_ID), accounts, count);
	decide(manager, accounts, count);
}

int governor_start(struct manager *manager)
{
	struct governor *governor = &manager->governor;
	int r = timer_init(&governor->timer, manager->loop, on_interval, manager);

	if (r < 0)
		return r;
	governor->budget.now_ns = clock_now_ns(CLOCK_MONOTONIC);
	governor->budget.rest.cpu_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID);
	timer_every(&governor->timer, INTERVAL_NS);
	return 0;
}

void governor_done(struct governor *governor)
{
	timer_done(&governor->timer);
}

void governor_describe(const struct manager *manager, struct json_object *out)
{
	json_set_double(out, "cpu_budget_percent", budget_percent(manager));
	json_set_bool(out, "over_cpu_budget", manager->governor.budget.exceeded);
}

void governor_describe_session(const struct session *session, struct json_object *out)
{
	json_set_double(out, "frequency_share", session->cpu.share);
	if (session->cpu.share < 1)
		json_append(json_get(out, "notes", json_type_array),
			    json_new_text(explain_rate(session).text));
}
