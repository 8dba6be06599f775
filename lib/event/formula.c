/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/formula.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define DEPTH_MAX 64
#define OPERAND_MAX 256

struct evaluation {
	const char *text, *next;
	formula_operand_fn operand;
	void *context;
	int depth;
	int result; /* the first failure, after which nothing more is read */
	struct error *err;
};

static double read_sum(struct evaluation *e);

static double fail(struct evaluation *e, const char *what)
{
	if (e->result == 0)
		e->result = error_say(e->err, -EINVAL, "column %td of the formula: %s",
				      e->next - e->text + 1, what);
	return NAN;
}

static bool accept(struct evaluation *e, char c)
{
	while (isspace((unsigned char)*e->next))
		e->next++;
	if (e->result < 0 || *e->next != c)
		return false;
	e->next += c != '\0';
	return true;
}

static double read_name(struct evaluation *e)
{
	char name[OPERAND_MAX];
	size_t length = 0;
	double value = NAN;

	for (; isalnum((unsigned char)*e->next) || (*e->next && strchr("_.:@\\", *e->next));
	     e->next++) {
		if (length == sizeof(name) - 1)
			return fail(e, "the name is too long");
		if (*e->next == '\\' && e->next[1])
			name[length++] = *++e->next;
		else
			name[length++] = *e->next == '@' ? '/' : *e->next;
	}
	name[length] = '\0';
	if (length == 0)
		return fail(e, "expected a number, a name or \"(\"");
	if (accept(e, '('))
		return fail(e, "functions are not supported");
	e->result = e->operand(name, &value, e->context);
	return value;
}

static double read_factor(struct evaluation *e)
{
	double value = NAN;
	char *end;

	if (++e->depth > DEPTH_MAX) {
		fail(e, "nested too deeply");
	} else if (accept(e, '-')) {
		value = -read_factor(e);
	} else if (accept(e, '(')) {
		value = read_sum(e);
		if (!accept(e, ')'))
			fail(e, "expected \")\"");
	} else if (isdigit((unsigned char)*e->next)) {
		value = strtod(e->next, &end);
		e->next = end;
	} else {
		value = read_name(e);
	}
	e->depth--;
	return value;
}

static double read_product(struct evaluation *e)
{
	for (double value = read_factor(e);;) {
		if (accept(e, '*')) {
			value *= read_factor(e);
		} else if (accept(e, '/')) {
			double divisor = read_factor(e);

			value = divisor == 0 ? NAN : value / divisor;
		} else {
			return value;
		}
	}
}

static double read_sum(struct evaluation *e)
{
	for (double value = read_product(e);;) {
		if (accept(e, '+'))
			value += read_product(e);
		else if (accept(e, '-'))
			value -= read_product(e);
		else
			return value;
	}
}

int formula_evaluate(const char *text, formula_operand_fn operand, void *context, double *ret,
		     struct error *err)
{
	struct evaluation e = {
		.text = text, .next = text, .operand = operand, .context = context, .err = err
	};
	double value = read_sum(&e);

	if (!accept(&e, '\0'))
		fail(&e, "expected +, -, * or /");
	if (e.result == 0)
		*ret = value;
	return e.result;
}
