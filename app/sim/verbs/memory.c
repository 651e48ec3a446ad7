/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory. A bus address is the process's own virtual address. */
#include <sys/mman.h>

#include "shim.h"

/* Memory is contiguous here, so an MR's pages can be as large as a key allows. */
enum {
	MR_PAGE_SHIFT = 30
};

/* The kernel pins memory for writing if it has any of these. */
enum {
	WRITE_ACCESS = IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_WRITE |
		       IB_UVERBS_ACCESS_REMOTE_ATOMIC | IB_UVERBS_ACCESS_MW_BIND
};

struct span {
	uint64_t start, end;
	const struct uobject *owner;
};

/*
 * The kernel would keep pinned pages alive after munmap(), out of the process's sight. Here they
 * become holes, where DMA stops.
 */
static struct {
	GArray *pins, *holes;
	uint64_t locked;
} memory;

void pins_forget(void)
{
	memset(&memory, 0, sizeof(memory));
}

static struct span pages_around(uint64_t address, uint64_t size, const struct uobject *owner)
{
	uint64_t mask = -(uint64_t)ADAPTER_PAGE;

	return (struct span){address & mask, (address + size + ADAPTER_PAGE - 1) & mask, owner};
}

static bool overlap(const struct span *a, const struct span *b)
{
	return a->start < b->end && b->start < a->end;
}

/* Before Linux 5.14 the advice is unknown, and a range that is only reserved passes. */
static bool is_memory(void *start, size_t size)
{
	if (madvise(start, 0, MADV_POPULATE_READ))
		return !msync(start, size, MS_ASYNC);
	return !madvise(start, size, MADV_POPULATE_READ);
}

/* Pins memory for the object being created. */
bool pin(struct call *call, uint64_t address, uint64_t size)
{
	struct span span = pages_around(address, size, call->created);
	uint64_t bytes = span.end - span.start;
	int64_t limit = shim.rig->memlock;

	expect(call, size && span.end > span.start, EINVAL);
	expect(call, limit != 0, EPERM);
	expect(call, limit == NO_MEMLOCK_LIMIT || memory.locked + bytes <= (uint64_t)limit, ENOMEM);
	if (!expect(call, is_memory((void *)(uintptr_t)span.start, bytes), EFAULT))
		return false;
	if (!memory.pins) {
		memory.pins = g_array_new(false, false, sizeof(struct span));
		memory.holes = g_array_new(false, false, sizeof(struct span));
	}
	/* A hole that has been mapped again belongs to its new owner. */
	for (unsigned i = memory.holes->len; i-- > 0;)
		if (overlap(&g_array_index(memory.holes, struct span, i), &span))
			g_array_remove_index_fast(memory.holes, i);
	g_array_append_val(memory.pins, span);
	memory.locked += bytes;
	return true;
}

static uint64_t drop_spans(GArray *spans, const struct uobject *owner)
{
	uint64_t bytes = 0;

	for (unsigned i = spans ? spans->len : 0; i-- > 0;) {
		const struct span *span = &g_array_index(spans, struct span, i);

		if (span->owner == owner) {
			bytes += span->end - span->start;
			g_array_remove_index_fast(spans, i);
		}
	}
	return bytes;
}

void unpin(const struct uobject *object)
{
	memory.locked -= drop_spans(memory.pins, object);
	drop_spans(memory.holes, object);
}

void memory_unmapping(uint64_t address, uint64_t size)
{
	struct span gone = pages_around(address, size, NULL);

	for (unsigned i = 0; memory.pins && i < memory.pins->len; i++) {
		const struct span *pinned = &g_array_index(memory.pins, struct span, i);
		struct span hole = {MAX(pinned->start, gone.start), MIN(pinned->end, gone.end),
				    pinned->owner};

		if (hole.start < hole.end)
			g_array_append_val(memory.holes, hole);
	}
}

void *memory_map(void *opaque, uint64_t address, size_t size, bool write)
{
	struct span wanted = {address, address + size, NULL};

	(void)opaque;
	for (unsigned i = 0; memory.holes && i < memory.holes->len; i++)
		if (overlap(&g_array_index(memory.holes, struct span, i), &wanted))
			return NULL;
	if (write)
		engine_note_write((void *)(uintptr_t)address, size);
	return (void *)(uintptr_t)address;
}

static uint64_t page_count(uint64_t address, uint64_t length, unsigned shift)
{
	return ((address + length - 1) >> shift) - (address >> shift) + 1;
}

/* Returns a copy of a command with a page list appended, and updates its size. */
uint8_t *command_with_pages(const uint8_t *head, size_t *size, uint64_t address, uint64_t length,
			    unsigned page_shift)
{
	uint64_t count = page_count(address, length, page_shift);
	uint8_t *in = g_malloc(*size + count * sizeof(uint64_t));

	memcpy(in, head, *size);
	for (uint64_t i = 0; i < count; i++, *size += sizeof(uint64_t))
		store64(in + *size, ((address >> page_shift) + i) << page_shift);
	return in;
}

/* Pins a buffer, and makes the firmware object whose command ends in the buffer's pages. */
uint32_t make_on_pages(struct call *call, const uint8_t *head, size_t size, uint64_t address,
		       uint64_t length, unsigned page_shift)
{
	if (!pin(call, address, length))
		return 0;
	g_autofree uint8_t *in = command_with_pages(head, &size, address, length, page_shift);

	return call_make(call, in, size);
}

void alloc_pd(struct call *call)
{
	const struct uobject *pd = call_create(call, TYPE_PD, sizeof(*pd));
	COMMAND(in, alloc_pd, ALLOC_PD);
	uint32_t pdn = call_make(call, in, sizeof(in));

	CALL_WRITE(call, UVERBS_ATTR_CORE_OUT, struct ib_uverbs_alloc_pd_resp,
		   .pd_handle = pd->handle);
	CALL_WRITE(call, UVERBS_ATTR_UHW_OUT, struct mlx5_ib_alloc_pd_resp, pdn);
}

void register_mr(struct call *call)
{
	const struct uobject *mr = call_create(call, TYPE_MR, sizeof(*mr));
	struct ib_uverbs_reg_mr request;
	COMMAND(in, create_mkey, CREATE_MKEY);
	uint8_t *context = AT(create_mkey_in, in, memory_key_mkey_entry);
	uint8_t variant = mr->handle;

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	expect(call, !(request.access_flags & IB_UVERBS_ACCESS_ON_DEMAND), EOPNOTSUPP);
	expect(call,
	       request.access_flags & IB_UVERBS_ACCESS_LOCAL_WRITE ||
		       !(request.access_flags &
			 (IB_UVERBS_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_REMOTE_ATOMIC)),
	       EINVAL);
	expect(call, (request.start - request.hca_va) % ADAPTER_PAGE == 0, EINVAL);
	/* The buffer and the address that names it must lie alike within a page. */
	unsigned shift = __builtin_ctzll((request.start - request.hca_va) | BIT(MR_PAGE_SHIFT));

	SET(mkc, context, access_mode_1_0, MLX5_MKC_ACCESS_MODE_MTT);
	SET(mkc, context, lr, 1);
	SET(mkc, context, lw, !!(request.access_flags & IB_UVERBS_ACCESS_LOCAL_WRITE));
	SET(mkc, context, mkey_7_0, variant);
	SET(mkc, context, pd, call_hold_number(call, TYPE_PD, request.pd_handle));
	SET(mkc, context, start_addr, request.hca_va);
	SET(mkc, context, len, request.length);
	SET(mkc, context, log_page_size, shift);
	uint32_t key = make_on_pages(call, in, sizeof(in), request.start, request.length, shift)
			       << 8 |
		       variant;

	CALL_WRITE(call, UVERBS_ATTR_CORE_OUT, struct ib_uverbs_reg_mr_resp,
		   .mr_handle = mr->handle, .lkey = key, .rkey = key);
}

void register_umem(struct call *call)
{
	const struct uobject *umem = call_create(call, TYPE_UMEM, sizeof(*umem));
	uint64_t address = call_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR);
	uint64_t length = call_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN);
	bool writable = call_option(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS) & WRITE_ACCESS;
	COMMAND(head, create_umem, CREATE_UMEM);
	size_t size = sizeof(head);

	expect(call, call->context->uid, EINVAL);
	SET(create_umem_in, head, umem.page_offset, address % ADAPTER_PAGE);
	SET(create_umem_in, head, umem.num_of_mtt, page_count(address, length, ADAPTER_PAGE_SHIFT));
	if (!pin(call, address, length))
		return;
	g_autofree uint8_t *in =
		command_with_pages(head, &size, address, length, ADAPTER_PAGE_SHIFT);

	for (uint8_t *entry = in + sizeof(head); entry < in + size; entry += sizeof(uint64_t))
		store64(entry, load64(entry) | MTT_READ | (writable ? MTT_WRITE : 0));
	uint32_t number = call_make(call, in, size);

	call_return(call, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, umem->handle);
	CALL_WRITE(call, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, uint32_t, number);
}
