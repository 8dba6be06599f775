/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The file in which the exporter keeps a destination's cursors. */
#include "base/json.h"
#include "base/text.h"
#include "export/ledger.h"
#include "export/status.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(_unused_ int *argc, _unused_ char ***argv)
{
	return close(directory_create(AT_FDCWD, "export", 0700)) ?:
		       close(directory_create(AT_FDCWD, "sessions/a", 0700));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(ledger_done) struct ledger ledger = { .name = "a" }, again = { .name = "a" };
	_cleanup_json_ struct json_object *status = NULL;
	int r;

	fuzz_write_file("export/a.json", bytes, size);
	r = ledger_load(&ledger, AT_FDCWD);
	assert(r == 0 || r == -EBADMSG);
	if (r < 0)
		return 0;
	status = export_status_of(&ledger, AT_FDCWD);
	assert(json_format(status));

	/* A restart must go on from the same place. */
	assert(ledger_save(&ledger, AT_FDCWD) == 0 && ledger_load(&again, AT_FDCWD) == 0);
	for (size_t i = 0; i < ledger.n_cursors; i++) {
		const struct export_cursor *before = &ledger.cursors[i], *after;

		if (session_name_check(before->session.text, NULL) < 0)
			continue;
		after = ledger_cursor(&again, before->session.text);
		assert(after && after->position == before->position &&
		       text_equal(after->segment.text, before->segment.text));
	}
	assert(memcmp(again.counts, ledger.counts, sizeof(ledger.counts)) == 0);
	return 0;
}
