/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A metric's formula. */
#include "event/formula.h"
#include "fuzz.h"

static int operand(const char *name, double *ret, _unused_ void *context)
{
	*ret = (double)strlen(name) - 1;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_free_ char *text = strndup((const char *)bytes, size);
	struct error err;
	double value;

	succeeds(formula_evaluate(text, operand, NULL, &value, &err));
	return 0;
}
