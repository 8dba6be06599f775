/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* formula.h: the arithmetic of perf's MetricExpr: numbers, names, + - * / and parentheses. */
#pragma once

/* The name of an interval's length in seconds. */
#define FORMULA_DURATION "duration_time"

struct error;

/* Gets a name with its escapes undone: "cpu\-cycles" is cpu-cycles, "msr@tsc@" is msr/tsc/. */
typedef int (*formula_operand_fn)(const char *name, double *ret, void *context);

/* A division by zero gives NaN. A failure of operand becomes the result. */
int formula_evaluate(const char *text, formula_operand_fn operand, void *context, double *ret,
		     struct error *err);
