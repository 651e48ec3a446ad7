/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbers and lists, as options and the configuration file give them. */
#ifndef QPMD_IPOIB_WORDS_H
#define QPMD_IPOIB_WORDS_H

#include <stdbool.h>

/* Accepts only decimal digits, and only a value within the limits. */
bool number_parse(const char *text, unsigned int least, unsigned int most, unsigned int *number);

/*
 * Gives `take` each word between commas or blanks, until it fails. A text without a word is given
 * whole, so that `take` refuses it.
 */
bool words_take(const char *text, bool (*take)(void *arg, const char *word), void *arg);

#endif
