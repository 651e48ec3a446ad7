/* SPDX-License-Identifier: BSD-3-Clause */
/* For programs linked with --wrap=NAME. */
#ifndef QPMD_TEST_WRAP_H
#define QPMD_TEST_WRAP_H

/* Defines what callers of `name` get instead. The original is real_NAME(). */
#define WRAP(result, name, ...)                                   \
	result real_##name(__VA_ARGS__) __asm__("__real_" #name); \
	result wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
	result wrap_##name(__VA_ARGS__)

#endif
