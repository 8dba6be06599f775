/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* verdict.h: what an HTTP answer usually means. */
#pragma once

#include "destination.h"

/*
 * Only 400, 413 and 422 blame the data. Whatever else goes wrong is put down to the receiver or to
 * our settings, and loses nothing. Adds a remedy to the answer's description, where one is known.
 */
enum verdict verdict_of(const struct http_response *response, struct error *description);
/* Corrects a verdict by the words of a refusal whose status does not tell what is wrong. */
enum verdict verdict_by_words(const struct http_response *response, enum verdict usual);
