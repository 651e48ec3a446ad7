/* SPDX-License-Identifier: BSD-3-Clause */
#include "words.h"

#include <stdlib.h>
#include <string.h>

#include "ipoib/error.h"

bool number_parse(const char *text, unsigned int least, unsigned int most, unsigned int *number)
{
	const unsigned long value = strtoul(text, NULL, 10);

	*number = value;
	return text[0] != '\0' && text[strspn(text, "0123456789")] == '\0' && value >= least &&
	       value <= most;
}

bool words_take(const char *text, bool (*take)(void *arg, const char *word), void *arg)
{
	static const char separators[] = ", \t\r\n";
	char *copy = strdup(text), *rest = NULL;
	const char *word;
	bool ok;

	if (copy == NULL)
		return set_error("out of memory");
	word = strtok_r(copy, separators, &rest);
	ok = word != NULL || take(arg, text);
	for (; ok && word != NULL; word = strtok_r(NULL, separators, &rest))
		ok = take(arg, word);
	free(copy);
	return ok;
}
