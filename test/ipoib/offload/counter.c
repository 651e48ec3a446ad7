/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QEMU plugin that counts one guest CPU's instructions. At each marker it appends a line to the
 * file $QPMD_COUNTS, with the totals so far in user mode and in the kernel.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "marker.h"

#define EXPORTED __attribute__((visibility("default")))

/* Version 1 of QEMU's plugin interface. Debian 12 does not install its header. */
struct block;
struct instruction;
typedef void execute_callback(unsigned int cpu, void *arg);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *block, execute_callback *callback,
					  int flags, void *arg);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *instruction,
					    execute_callback *callback, int flags, void *arg);
size_t qemu_plugin_tb_n_insns(const struct block *block);
uint64_t qemu_plugin_tb_vaddr(const struct block *block);
struct instruction *qemu_plugin_tb_get_insn(const struct block *block, size_t index);
const void *qemu_plugin_insn_data(const struct instruction *instruction);
size_t qemu_plugin_insn_size(const struct instruction *instruction);
EXPORTED int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

EXPORTED const int qemu_plugin_version = 1;

enum {
	REP_PREFIX = 0xf3,
	REX_W_PREFIX = 0x48,
	MOVSB = 0xa4, /* the first of the string instructions */
	SCASD = 0xaf,
	SPIN_US = 200 /* for how long an idle sidecar polls before it sleeps */
};

static uint64_t user, kernel;
static FILE *counts;
static bool between_markers;

static void count_user(unsigned int cpu, void *size)
{
	user += cpu == COUNTED_CPU ? (uintptr_t)size : 0;
}

static void count_kernel(unsigned int cpu, void *size)
{
	kernel += cpu == COUNTED_CPU ? (uintptr_t)size : 0;
}

static void write_counts(unsigned int cpu, void *arg __attribute__((unused)))
{
	if (cpu != COUNTED_CPU)
		return;
	between_markers = !between_markers;
	fprintf(counts, "%llu %llu\n", (unsigned long long)user, (unsigned long long)kernel);
}

/* A worker reads the TSC before each poll. With this wait, its first empty poll is its last. */
static void skip_idle_polling(unsigned int cpu, void *arg __attribute__((unused)))
{
	if (cpu == COUNTED_CPU && between_markers)
		usleep(SPIN_US);
}

static bool has_bytes(const struct instruction *instruction, const uint8_t *bytes, size_t size)
{
	return qemu_plugin_insn_size(instruction) == size &&
	       memcmp(qemu_plugin_insn_data(instruction), bytes, size) == 0;
}

static void watch(struct instruction *instruction, bool in_kernel)
{
	static const uint8_t marker[] = {MARKER_BYTES}, rdtsc[] = {0x0f, 0x31};

	if (has_bytes(instruction, marker, sizeof(marker)))
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, write_counts, 0, NULL);
	else if (!in_kernel && has_bytes(instruction, rdtsc, sizeof(rdtsc)))
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, skip_idle_polling, 0, NULL);
}

static bool is_repeated(const struct instruction *instruction)
{
	const uint8_t *bytes = qemu_plugin_insn_data(instruction);
	const size_t size = qemu_plugin_insn_size(instruction);

	return bytes[0] == REP_PREFIX && (size == 2 || (size == 3 && bytes[1] == REX_W_PREFIX)) &&
	       bytes[size - 1] >= MOVSB && bytes[size - 1] <= SCASD;
}

/*
 * QEMU repeats `rep movsb` as a block of its own for each byte, which would count against the
 * kernel's copies. A CPU counts it once.
 */
static void translate(uint64_t id __attribute__((unused)), struct block *block)
{
	const bool in_kernel = (int64_t)qemu_plugin_tb_vaddr(block) < 0;
	const size_t size = qemu_plugin_tb_n_insns(block);

	if (size == 0 || is_repeated(qemu_plugin_tb_get_insn(block, 0)))
		return;
	qemu_plugin_register_vcpu_tb_exec_cb(block, in_kernel ? count_kernel : count_user, 0,
					     (void *)size);
	for (size_t i = 0; i < size; i++)
		watch(qemu_plugin_tb_get_insn(block, i), in_kernel);
}

int qemu_plugin_install(uint64_t id, const void *info __attribute__((unused)),
			int argc __attribute__((unused)), char **argv __attribute__((unused)))
{
	const char *path = getenv("QPMD_COUNTS");

	counts = path != NULL ? fopen(path, "ae") : NULL;
	if (counts == NULL)
		return -1;
	setlinebuf(counts);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
