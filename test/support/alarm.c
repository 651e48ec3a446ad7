/* SPDX-License-Identifier: BSD-3-Clause */
#include "alarm.h"

#include <unistd.h>

#include <rte_alarm.h>

#include "check.h"

enum {
	STEP_MS = 20,
	LAST_STEPS = 4,
	US_PER_MS = 1000
};

static _Atomic int steps_left;

static void step(void *arg)
{
	if (steps_left-- > 0)
		rte_eal_alarm_set(STEP_MS * US_PER_MS, step, arg);
}

void alarm_wait_ms(unsigned int ms)
{
	steps_left = LAST_STEPS;
	assert_ok(rte_eal_alarm_set((ms - LAST_STEPS * STEP_MS) * US_PER_MS, step, NULL));
	assert_soon(usleep(US_PER_MS) == 0 && steps_left < 0);
}
