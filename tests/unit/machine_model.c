/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine_model.h"

#include <ftw.h>
#include <limits.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"
#include "testing.h"

#define DEVICES "sys/bus/event_source/devices"
#define FIRST_DYNAMIC_TYPE 8

static const struct model_pmu *find_pmu(const struct machine *m, const struct perf_event_attr *attr)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	uint32_t type = generic ? attr->config >> PERF_PMU_TYPE_SHIFT : attr->type;

	for (size_t i = 0; i < m->n_pmus; i++)
		if (m->pmus[i].type == type)
			return &m->pmus[i];
	if (m->n_pmus && m->pmus[0].driver != DRIVER_UNCORE && (generic || type == PERF_TYPE_RAW))
		return &m->pmus[0];
	return NULL;
}

static int check_uncore(const struct model_pmu *pmu, const struct perf_open_request *request)
{
	const struct perf_event_attr *a = &request->attr;

	if (a->sample_period || request->pid != -1 || request->cpu < 0)
		return -EINVAL;
	if (a->exclude_user || a->exclude_kernel || a->exclude_hv || a->exclude_idle ||
	    a->exclude_host || a->exclude_guest)
		return -EINVAL;
	if (pmu->max_config && a->config > pmu->max_config)
		return -EINVAL;
	return a->config == 0xff && pmu->refuses_fixed ? -EINVAL : 0;
}

/* The fixed counter that takes this event, or 0. */
static unsigned fixed_bit(const struct model_pmu *pmu, const struct perf_event_attr *attr)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE;

	if (pmu->driver != DRIVER_ZHAOXIN)
		return pmu->has_fixed && attr->config == 0xff;
	if (attr->config == (generic ? PERF_COUNT_HW_CPU_CYCLES : 0x82))
		return 2;
	if (pmu->counters == 2) /* ZX-C */
		return 0;
	if (attr->config == (generic ? PERF_COUNT_HW_INSTRUCTIONS : 0xc0))
		return 1;
	return attr->config == (generic ? PERF_COUNT_HW_BUS_CYCLES : 0x83) ? 4 : 0;
}

static unsigned sparc_mask(const struct perf_event_attr *attr)
{
	static const unsigned generic[] = { 3, 3, 2, 1 };

	return attr->type == PERF_TYPE_RAW ? attr->config & 3 : generic[attr->config % 4];
}

static bool sparc_conflict(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return (sparc_mask(a) | sparc_mask(b)) != 3 || a->exclude_user != b->exclude_user ||
	       a->exclude_kernel != b->exclude_kernel || a->exclude_hv != b->exclude_hv;
}

static int check_group(const struct machine *m, const struct model_call *call)
{
	unsigned general = 0, fixed = 0;

	for (const struct model_call *c = m->calls + call->leader; c <= call; c++) {
		unsigned bit;

		if (c->leader != call->leader || !c->pmu || (c != call && c->result < 0))
			continue;
		if (c->pmu != call->pmu || c->request.cpu != call->request.cpu)
			return -EINVAL;
		if (c != call && c->pmu->driver == DRIVER_SPARC &&
		    sparc_conflict(&c->request.attr, &call->request.attr))
			return -EINVAL;
		bit = fixed_bit(c->pmu, &c->request.attr);
		if (bit & fixed && c->pmu->driver == DRIVER_UNCORE)
			return -EINVAL;
		general += !(bit & ~fixed);
		fixed |= bit;
	}
	return general > call->pmu->counters ? -EINVAL : 0;
}

static int check_call(const struct machine *m, const struct model_call *call)
{
	const struct perf_open_request *request = &call->request;
	const struct model_pmu *pmu = call->pmu;

	if (request->cpu >= m->n_cpus)
		return -EINVAL;
	if (request->cpu >= 0 && request->cpu == m->offline_cpu)
		return -ENODEV;
	if (!pmu)
		return request->attr.type == PERF_TYPE_SOFTWARE ? 0 : -ENOENT;
	if (request->attr.type == PERF_TYPE_HARDWARE &&
	    pmu->lacks_generic >> (uint8_t)request->attr.config & 1)
		return -ENOENT;
	if (pmu->driver == DRIVER_UNCORE && request->cpu == m->cpu_without_uncore)
		return -EINVAL;
	if (pmu->driver == DRIVER_UNCORE)
		return check_uncore(pmu, request) ?: check_group(m, call);
	if (request->cpu >= 0 && cpu_list_count(&pmu->cpus) &&
	    !cpu_list_has(&pmu->cpus, request->cpu))
		return -ENOENT;
	if (request->attr.precise_ip > (pmu->driver == DRIVER_PLAIN ? 2 : 0))
		return -EOPNOTSUPP;
	return check_group(m, call);
}

static int open_modelled(const struct perf_opener *opener, const struct perf_open_request *request)
{
	struct machine *m = container_of(opener, struct machine, opener);
	struct model_call *call = &m->calls[m->n_calls];
	int fds[2];

	assert_true(m->n_calls < MODEL_CALLS_MAX);
	*call = (struct model_call){ *request, find_pmu(m, &request->attr), m->n_calls++,
				     .feed_fd = -1 };
	for (int i = 0; request->group_fd >= 0 && &m->calls[i] < call; i++)
		if (m->calls[i].result == request->group_fd)
			call->leader = i;
	call->result = check_call(m, call);
	if (call->result < 0)
		return call->result;
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, fds), 0);
	call->feed_fd = fds[1];
	return call->result = fds[0];
}

void machine_feed(const struct machine *machine, size_t call, const uint64_t *words, size_t count)
{
	assert_true(call < machine->n_calls);
	assert_int_equal(file_write_all(machine->calls[call].feed_fd, words, count * 8), 0);
}

void machine_assert_calls(const struct machine *machine, const char *expected)
{
	static char log[MODEL_CALLS_MAX * 64];
	char *end = log;
	int leader = -1;

	*log = '\0';
	for (int i = 0; i < (int)machine->n_calls; i++) {
		const struct model_call *call = &machine->calls[i];
		const struct perf_event_attr *attr = &call->request.attr;
		const char *name = call->pmu ? call->pmu->name : "sw";

		if (call->leader == i)
			leader = i;
		assert_int_equal(call->leader, leader);
		end += sprintf(end, "%s%s%s%s:%s%" PRIx64 "@%d", i ? " " : "",
			       call->result < 0 ? "!" : "", call->leader == i ? "" : "+",
			       text_after(name, "uncore_") ?: name,
			       attr->type == PERF_TYPE_HARDWARE ? "hw" :
			       attr->type == PERF_TYPE_HW_CACHE ? "cache" :
								  "",
			       (uint64_t)attr->config, call->request.cpu);
	}
	assert_string_equal(log, expected);
}

void machine_write(const struct machine *machine, const char *path, const char *text)
{
	_cleanup_free_ char *parent = strndup(path, strrchr(path, '/') - path);
	_cleanup_close_ int dir_fd = directory_create(machine->host->root_fd, parent, 0755);
	_cleanup_close_ int fd =
		openat(machine->host->root_fd, path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	assert_true(dir_fd >= 0 && dprintf(fd, "%s\n", text) > 0);
}

/* files is "path value" on each line. */
static void write_files(const struct machine *m, const char *pmu, const char *files)
{
	_cleanup_free_ char *copy = strdup(files);

	for (char *rest = copy; rest && *rest;) {
		char *value = strsep(&rest, "\n"), *file = strsep(&value, " "), path[PATH_MAX];

		snprintf(path, sizeof(path), "sys/devices/%s/%s", pmu, file);
		machine_write(m, path, value);
	}
}

static struct model_pmu *add_pmu(struct machine *m, const char *name, enum model_driver driver,
				 unsigned counters, const char *cpus, const char *files)
{
	struct model_pmu *pmu = &m->pmus[m->n_pmus];
	bool raw = text_equal(name, "cpu") || text_equal(name, "cpu_core");
	char text[PATH_MAX], link[PATH_MAX];

	*pmu = (struct model_pmu){ .driver = driver, .counters = counters };
	pmu->type = raw ? PERF_TYPE_RAW : FIRST_DYNAMIC_TYPE + m->n_pmus;
	m->n_pmus++;
	snprintf(pmu->name, sizeof(pmu->name), "%s", name);
	snprintf(text, sizeof(text), "type %u\nperf_event_mux_interval_ms 4", pmu->type);
	write_files(m, name, text);
	write_files(m, name, files);
	if (cpus) {
		assert_int_equal(cpu_list_parse(cpus, &pmu->cpus), 0);
		snprintf(text, sizeof(text), "%s %s", driver == DRIVER_UNCORE ? "cpumask" : "cpus",
			 cpus);
		write_files(m, name, text);
	}
	snprintf(text, sizeof(text), "../../../devices/%s", name);
	snprintf(link, sizeof(link), DEVICES "/%s", name);
	assert_int_equal(symlinkat(text, m->host->root_fd, link), 0);
	return pmu;
}

static struct machine *machine_new(const char *cpuinfo, int n_cpus, int cpus_per_socket)
{
	struct machine *m = calloc(1, sizeof(*m));
	char path[PATH_MAX], text[32];
	struct error err;

	assert_non_null(m);
	m->opener.open = open_modelled;
	m->n_cpus = n_cpus;
	m->offline_cpu = m->cpu_without_uncore = -1;
	snprintf(m->root, sizeof(m->root), "/tmp/perfkeep-model-XXXXXX");
	assert_non_null(mkdtemp(m->root));
	assert_ok(event_host_new(m->root, NULL, &m->host, &err), err);
	machine_write(m, "proc/cpuinfo", cpuinfo);
	machine_write(m, DEVICES "/software/type", "1");
	machine_write(m, "sys/kernel/tracing/events/sched/sched_switch/id", "300");
	machine_write(m, "sys/kernel/tracing/events/sched/sched_wakeup/id", "301");
	machine_write(m, "sys/kernel/tracing/events/sched/enable", "0");
	snprintf(text, sizeof(text), "0-%d", n_cpus - 1);
	machine_write(m, "sys/devices/system/cpu/online", text);
	for (int cpu = 0; cpu < n_cpus; cpu++) {
		snprintf(path, sizeof(path),
			 "sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
		/* As ACPI numbers them on Arm. */
		snprintf(text, sizeof(text), "%d", 36 + cpu / cpus_per_socket * 8406);
		machine_write(m, path, text);
	}
	return m;
}

static int remove_entry(const char *path, _unused_ const struct stat *st, _unused_ int kind,
			_unused_ struct FTW *walk)
{
	return remove(path);
}

void machine_free(struct machine *machine)
{
	for (size_t i = 0; i < machine->n_calls; i++)
		closep(&machine->calls[i].feed_fd);
	event_host_free(machine->host);
	nftw(machine->root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	free(machine);
}

static void add_thunderx2_units(struct machine *m, int socket)
{
	const char *cpu = socket ? "128" : "0";
	char name[32];

	snprintf(name, sizeof(name), "uncore_l3c_%d", socket);
	add_pmu(m, name, DRIVER_UNCORE, 4, cpu,
		"format/event config:0-4\n"
		"events/read_request event=0xd\nevents/writeback_request event=0xe\n"
		"events/inv_nwrite_request event=0xf\nevents/inv_request event=0x10\n"
		"events/evict_request event=0x13\nevents/inv_nwrite_hit event=0x14\n"
		"events/inv_hit event=0x15\nevents/read_hit event=0x17")
		->max_config = 0x17;
	snprintf(name, sizeof(name), "uncore_dmc_%d", socket);
	add_pmu(m, name, DRIVER_UNCORE, 4, cpu,
		"format/event config:0-4\n"
		"events/cnt_cycles event=0x1\nevents/write_txns event=0xb\n"
		"events/data_transfers event=0xd\nevents/read_txns event=0xf")
		->max_config = 0xf;
	snprintf(name, sizeof(name), "uncore_ccpi2_%d", socket);
	add_pmu(m, name, DRIVER_UNCORE, 8, cpu,
		"format/event config:0-9\n"
		"events/req_pktsent event=0x3d\nevents/snoop_pktsent event=0x65\n"
		"events/data_pktsent event=0x105\nevents/gic_pktsent event=0x12d")
		->max_config = 0x1ff;
}

struct machine *machine_thunderx2(bool with_uncore)
{
	struct machine *m = machine_new(
		"processor\t: 0\nBogoMIPS\t: 400.00\nFeatures\t: fp asimd evtstrm aes cpuid\n"
		"CPU implementer\t: 0x43\nCPU architecture: 8\nCPU variant\t: 0x1\n"
		"CPU part\t: 0x0af\nCPU revision\t: 1\n",
		256, 128);

	add_pmu(m, "armv8_pmuv3_0", DRIVER_PLAIN, 7, "0-255",
		"format/event config:0-15\nformat/long config1:0\nformat/rdpmc config1:1\n"
		"events/cpu_cycles event=0x0011\nevents/inst_retired event=0x0008");
	for (int socket = 0; with_uncore && socket < 2; socket++)
		add_thunderx2_units(m, socket);
	return m;
}

#define X86_FORMAT                                            \
	"format/event config:0-7\nformat/umask config:8-15\n" \
	"format/edge config:18\nformat/inv config:23\n"

/* Each unit is "name", then "*" if it has a fixed counter or "#N" if it has N boxes. */
static void add_zhaoxin_units(struct machine *m, const char *units, const char *cpus,
			      const char *format)
{
	_cleanup_free_ char *copy = strdup(units);

	for (char *rest = copy; rest;) {
		char *unit = strsep(&rest, " "), *mark = unit + strcspn(unit, "*#"), name[32];
		int boxes = *mark == '#' ? strtol(mark + 1, NULL, 10) : 1;
		bool fixed = *mark == '*';

		*mark = '\0';
		for (int box = 0; box < boxes; box++) {
			struct model_pmu *pmu;

			snprintf(name, sizeof(name), boxes > 1 ? "uncore%s_%d" : "uncore%s", unit,
				 box);
			pmu = add_pmu(m, name, DRIVER_UNCORE, 4, cpus, format);
			pmu->has_fixed = fixed;
			pmu->refuses_fixed = !fixed;
		}
	}
}

struct machine *machine_zhaoxin(const char *vendor, int model, bool with_core, bool with_uncore)
{
	bool zxc = model < 27;
	char cpuinfo[256];
	struct machine *m;

	snprintf(cpuinfo, sizeof(cpuinfo),
		 "processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\n"
		 "model name\t: ZHAOXIN KaiXian\nstepping\t: %d\n\nprocessor\t: 1",
		 vendor, zxc ? 6 : 7, model, zxc && with_core ? 14 : 1);
	m = machine_new(cpuinfo, model == 91 ? 16 : 4, 16);
	if (with_core)
		add_pmu(m, "cpu", DRIVER_ZHAOXIN, zxc ? 2 : 4, NULL,
			X86_FORMAT "format/cmask config:24-31\ncaps/max_precise 0\n"
				   "events/cpu-cycles event=0x82");
	m->pmus[0].lacks_generic = zxc ? ~1U : 1 << PERF_COUNT_HW_REF_CPU_CYCLES;
	m->pmus[0].lacks_generic |= (model >= 91) << PERF_COUNT_HW_CACHE_MISSES;
	if (with_uncore && model == 91) {
		add_zhaoxin_units(m, "_llc", "0,4,8,12", X86_FORMAT "format/thresh config:24-31");
		add_zhaoxin_units(m, "_hif* _zzi _mc0* _mc1* _pci#10 _zpi_dll _zdi_dll _pxptrf",
				  "0,8", X86_FORMAT "format/thresh config:24-31");
	} else if (with_uncore && model == 107) {
		add_zhaoxin_units(
			m,
			"_llc#8 _mesh#8 _hif* _homestop* _ccd_zdi_pl _iod_zdi_pl* _mc_a0* "
			"_mc_a1* _mc_b0* _mc_b1* _pci#17 _pxptrf _iod_zdi_dl _ccd_zdi_dl",
			"0",
			X86_FORMAT "format/thresh config:24-31\n"
				   "format/logic_op0 config:19\nformat/logic_op1 config:21");
	} else if (with_uncore) {
		add_zhaoxin_units(m, "*", "0", X86_FORMAT "format/cmask config:24-26");
	}
	return m;
}

struct machine *machine_sparc(const char *pmu)
{
	char cpuinfo[256];
	struct machine *m;

	snprintf(
		cpuinfo, sizeof(cpuinfo),
		"cpu\t\t: TI UltraSparc\nfpu\t\t: UltraSparc integrated FPU\npmu\t\t: %s\n"
		"prom\t\t: OBP 4.30.4\ntype\t\t: sun4u\nncpus probed\t: 2\nState:\nCPU0:\t\tonline",
		pmu);
	m = machine_new(cpuinfo, 2, 1);
	if (!text_equal(pmu, "ultra12"))
		add_pmu(m, "cpu", DRIVER_SPARC, 2, NULL, "");
	return m;
}

struct machine *machine_hybrid(void)
{
	struct machine *m =
		machine_new("vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 151", 4, 4);

	add_pmu(m, "cpu_core", DRIVER_PLAIN, 3, "0-1",
		"format/event config:0-7,32-35\nformat/umask config:8-15\nformat/inv config:23\n"
		"format/cmask config:24-31\nformat/ldlat config1:0-15\nformat/far config3:0\n"
		"events/mem-loads event=0xcd,umask=0x1,ldlat=3\nevents/slots event=0x00,umask=4\n"
		"events/open-ended event=0x10,umask=?");
	add_pmu(m, "cpu_atom", DRIVER_PLAIN, 3, "2-3",
		X86_FORMAT
		"format/ldlat config1:0-15\nevents/mem-loads event=0xd0,umask=0x5,ldlat=3");
	add_pmu(m, "power", DRIVER_UNCORE, 8, "0,2",
		"format/event config:0-7\nevents/energy-pkg event=0x02\n"
		"events/energy-pkg.scale 2.3283064365386962890625e-10\nevents/energy-pkg.unit Joules\n"
		"events/energy-pkg.per-pkg 1\nevents/level event=0x03\nevents/level.snapshot 1");
	add_pmu(m, "uncore_imc_0", DRIVER_UNCORE, 2, "0",
		X86_FORMAT "events/reads event=4,umask=3");
	add_pmu(m, "uncore_imc_1", DRIVER_UNCORE, 2, "0",
		X86_FORMAT "events/reads event=4,umask=3");
	add_pmu(m, "uncore_imc_free_running_0", DRIVER_UNCORE, 2, "0", X86_FORMAT);
	return m;
}
