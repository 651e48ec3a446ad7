/* SPDX-License-Identifier: BSD-3-Clause */
/* DMA: page lists, umems and memory keys. */
#include "device.h"

/* What a card pads with is not documented, so no driver may count on zeros. */
enum {
	PADDING_BYTE = 0xa5
};

struct umem {
	struct object object;
	struct area area;
};

struct mkey {
	struct object object;
	struct area area;
	uint64_t start;
	uint8_t variant;
	bool writable;
	bool remappable; /* by a UMR WQE, */
	bool free;       /* which it needs before its first use */
	const struct pd *pd;
};

/* The low bits of an entry are permissions. */
static void load_pages(uint64_t *pages, const uint8_t *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pages[i] = load64(list + i * sizeof(uint64_t)) & -(uint64_t)ADAPTER_PAGE;
}

static uint64_t pages_spanned(uint64_t offset, uint64_t size, unsigned page_shift)
{
	return ((offset + size - 1) >> page_shift) + 1;
}

bool area_from_pages(struct command *cmd, struct area *area, const uint8_t *list,
		     unsigned page_shift, uint64_t offset, uint64_t size)
{
	uint64_t count = pages_spanned(offset, size, page_shift);

	if (!require(cmd, size && page_shift >= ADAPTER_PAGE_SHIFT, VIOLATION_PARAMETER,
		     "%lu bytes in pages of 2^%u", size, page_shift) ||
	    !require_input(cmd, list, count * sizeof(uint64_t)))
		return false;
	*area = (struct area){g_rc_box_alloc(count * sizeof(uint64_t)), page_shift, offset, size,
			      false};
	load_pages(area->pages, list, count);
	return true;
}

static bool area_from_umem(struct command *cmd, struct area *area, uint32_t number, uint64_t offset,
			   uint64_t size)
{
	const struct umem *umem = object_hold(cmd, cmd->created, KIND_UMEM, number);

	if (!umem || !require(cmd, offset <= umem->area.size && size <= umem->area.size - offset,
			      VIOLATION_DMA, "%lu bytes at offset %lu do not fit in umem %#x", size,
			      offset, number))
		return false;
	*area = (struct area){g_rc_box_acquire(umem->area.pages), umem->area.page_shift,
			      umem->area.offset + offset, size, umem->area.read_only};
	return true;
}

/*
 * ASSUMED: a ring's umem starts a page, of the size that the ring's context gives, as with every
 * driver. The ring itself need not: net_mlx5 25.11 packs its Tx rings into one umem.
 */
bool ring_from_umem(struct command *cmd, struct area *ring, uint32_t number, unsigned page_shift,
		    uint64_t offset, uint64_t size)
{
	const struct umem *umem = object_lookup(cmd->nic, KIND_UMEM, number);

	return area_from_umem(cmd, ring, number, offset, size) &&
	       require(cmd, area_address(&umem->area, 0) % BIT_ULL(page_shift) == 0,
		       VIOLATION_PARAMETER, "the ring's umem does not start a page of 2^%u bytes",
		       page_shift);
}

bool area_for_dbr(struct command *cmd, struct area *area, bool in_umem, uint32_t umem,
		  uint64_t address)
{
	if (in_umem)
		area_from_umem(cmd, area, umem, address, DBR_BYTES);
	else
		*area = (struct area){.offset = address, .size = DBR_BYTES};
	return require(cmd, area->offset % sizeof(uint32_t) == 0, VIOLATION_PARAMETER,
		       "the doorbell record is not aligned");
}

void area_clear(struct area *area)
{
	if (area->pages)
		g_rc_box_release(area->pages);
	area->pages = NULL;
}

uint64_t area_address(const struct area *area, uint64_t offset)
{
	uint64_t address = area->offset + offset;

	if (!area->pages)
		return address;
	return area->pages[address >> area->page_shift] +
	       (address & (BIT_ULL(area->page_shift) - 1));
}

/* Shortens *size to what lies in one page. */
static void *area_map(struct nic *nic, const struct area *area, uint64_t offset, size_t *size,
		      bool write)
{
	uint64_t address = area_address(area, offset);

	*size = MIN(*size, ADAPTER_PAGE - address % ADAPTER_PAGE);
	return nic->config.host.map(nic->config.host.opaque, address, *size, write);
}

static bool area_copy(struct nic *nic, const struct area *area, uint64_t offset, uint8_t *data,
		      size_t size, bool write)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = size - done;
		void *host = area_map(nic, area, offset + done, &part, write);

		if (!host)
			return false;
		if (write)
			memcpy(host, data + done, part);
		else
			memcpy(data + done, host, part);
	}
	return true;
}

/* Not counted: the caller counts what a card would read. */
bool area_peek(struct nic *nic, const struct area *area, uint64_t offset, void *to, size_t size)
{
	return area_copy(nic, area, offset, to, size, false);
}

bool area_read(struct nic *nic, const struct area *area, uint64_t offset, void *to, size_t size)
{
	count_read(nic, size);
	return area_peek(nic, area, offset, to, size);
}

bool area_write(struct nic *nic, const struct area *area, uint64_t offset, const void *from,
		size_t size)
{
	count_write(nic, size);
	return area_copy(nic, area, offset, (void *)from, size, true);
}

/* Writes an aligned entry of 64 bytes whose last byte hands it to the driver. */
bool area_publish(struct nic *nic, const struct area *area, uint64_t offset, const uint8_t *entry)
{
	size_t size = CQE_BYTES;
	uint8_t *host = area_map(nic, area, offset, &size, true);

	count_write(nic, size);
	if (!host)
		return false;
	memcpy(host, entry, size - 1);
	__atomic_store_n(host + size - 1, entry[size - 1], __ATOMIC_RELEASE);
	return true;
}

/* Not counted: the model polls where a card would not. The caller counts a value that it uses. */
bool dbr_peek(struct nic *nic, const struct area *dbr, unsigned offset, uint32_t *value)
{
	size_t size = sizeof(*value);
	const uint32_t *host = area_map(nic, dbr, offset, &size, false);

	if (host)
		*value = be32toh(__atomic_load_n(host, __ATOMIC_ACQUIRE));
	return host;
}

static struct mkey *mkey_named(struct nic *nic, uint32_t lkey)
{
	if (!nic->last_key || nic->last_key->object.number != lkey >> 8)
		nic->last_key = object_lookup(nic, KIND_MKEY, lkey >> 8);
	return nic->last_key;
}

static const char *name_objection(const struct mkey *mkey, uint32_t lkey, const struct pd *pd)
{
	if (!mkey || mkey->variant != (uint8_t)lkey)
		return "does not exist";
	if (mkey->pd != pd)
		return "is in another protection domain than the queue";
	return NULL;
}

static const char *mkey_objection(const struct mkey *mkey, uint32_t lkey, const struct pd *pd,
				  uint64_t address, size_t size, bool write)
{
	const char *objection = name_objection(mkey, lkey, pd);

	if (objection)
		return objection;
	if (mkey->free)
		return "is free";
	if (write && !mkey->writable)
		return "does not allow local writes";
	if (address < mkey->start || size > mkey->area.size ||
	    address - mkey->start > mkey->area.size - size)
		return "does not cover them";
	return NULL;
}

/* The key of a data segment, and the buffer's offset in it. NULL if it forbids the access. */
static const struct mkey *mkey_for(struct nic *nic, const struct pd *pd, const uint8_t *segment,
				   size_t size, bool write, uint64_t *offset)
{
	uint32_t lkey = GET(data_segment, segment, lkey);
	uint64_t address = GET64(data_segment, segment, address);
	const struct mkey *mkey = mkey_named(nic, lkey);
	const char *objection = mkey_objection(mkey, lkey, pd, address, size, write);

	if (objection) {
		nic_violation(nic, VIOLATION_DMA, "%s of %zu bytes at %#lx: key %#x %s",
			      write ? "write" : "read", size, address, lkey, objection);
		return NULL;
	}
	*offset = address - mkey->start;
	return mkey;
}

/* Like mkey_read(), but neither counted nor ever a violation. */
bool mkey_peek(struct nic *nic, const struct pd *pd, const uint8_t *segment, void *to, size_t size)
{
	uint32_t lkey = GET(data_segment, segment, lkey);
	uint64_t address = GET64(data_segment, segment, address);
	const struct mkey *mkey = mkey_named(nic, lkey);

	return !mkey_objection(mkey, lkey, pd, address, size, false) &&
	       area_peek(nic, &mkey->area, address - mkey->start, to, size);
}

/* Reads packet data from the buffer that a data segment names. */
bool mkey_read(struct nic *nic, const struct pd *pd, const uint8_t *segment, void *to, size_t size)
{
	uint64_t offset;
	const struct mkey *mkey = mkey_for(nic, pd, segment, size, false, &offset);

	if (!mkey)
		return false;
	count_read(nic, size);
	return nic->config.no_payload || area_peek(nic, &mkey->area, offset, to, size);
}

/* Writes packet data and its end padding, in the same transactions. */
bool mkey_write(struct nic *nic, const struct pd *pd, const uint8_t *segment, const void *from,
		size_t size, size_t padding)
{
	uint64_t offset;
	const struct mkey *mkey = mkey_for(nic, pd, segment, size + padding, true, &offset);
	uint8_t junk[END_PAD_ALIGNMENT];

	if (!mkey)
		return false;
	count_write(nic, size + padding);
	if (nic->config.no_payload)
		return true;
	memset(junk, PADDING_BYTE, sizeof(junk));
	return area_copy(nic, &mkey->area, offset, (void *)from, size, true) &&
	       area_copy(nic, &mkey->area, offset + size, junk, padding, true);
}

static const char *remap_objection(const struct mkey *mkey, uint32_t lkey, const struct pd *pd,
				   size_t end)
{
	const char *objection = name_objection(mkey, lkey, pd);

	if (objection)
		return objection;
	if (!mkey->remappable)
		return "lacks umr_en, or a page list of its own";
	if (end > pages_spanned(mkey->area.offset, mkey->area.size, mkey->area.page_shift))
		return "has fewer pages";
	return NULL;
}

/* Replaces `count` of a key's pages, from page `first` on, and puts the key in use. */
bool mkey_remap(struct nic *nic, const struct pd *pd, uint32_t lkey, size_t first,
		const uint8_t *list, size_t count)
{
	struct mkey *mkey = mkey_named(nic, lkey);
	const char *objection = remap_objection(mkey, lkey, pd, first + count);

	if (objection) {
		nic_violation(nic, VIOLATION_DMA, "UMR of %zu pages from page %zu: key %#x %s",
			      count, first, lkey, objection);
		return false;
	}
	load_pages(mkey->area.pages + first, list, count);
	mkey->free = false;
	return true;
}

static void release_umem(struct nic *nic, struct object *object)
{
	(void)nic;
	area_clear(&((struct umem *)object)->area);
}

void create_umem(struct command *cmd)
{
	struct umem *umem = object_new(cmd, sizeof(*umem));
	const uint8_t *context = AT(create_umem_in, cmd->in, umem);
	unsigned shift = ADAPTER_PAGE_SHIFT + GET(umem, context, log_page_size);
	uint64_t offset = GET(umem, context, page_offset);
	uint64_t size = GET64(umem, context, num_of_mtt) << shift;

	umem->object.release = release_umem;
	REQUIRE_CAP(cmd, !cmd->uid, CAP, umem_uid_0);
	if (require(cmd, offset < size, VIOLATION_PARAMETER,
		    "page_offset is beyond the last page") &&
	    area_from_pages(cmd, &umem->area, AT(umem, context, mtt), shift, offset, size - offset))
		umem->area.read_only = !(load64(AT(umem, context, mtt)) & MTT_WRITE);
}

static void release_mkey(struct nic *nic, struct object *object)
{
	nic->last_key = NULL;
	area_clear(&((struct mkey *)object)->area);
}

static void translate_mkey(struct command *cmd, struct mkey *mkey, const uint8_t *context)
{
	uint64_t size = GET64(mkc, context, len);
	unsigned shift = GET(mkc, context, log_page_size);

	if (GET(create_mkey_in, cmd->in, mkey_umem_valid))
		area_from_umem(cmd, &mkey->area, GET(create_mkey_in_devx, cmd->in, mkey_umem_id),
			       GET64(create_mkey_in_devx, cmd->in, mkey_umem_offset), size);
	else
		area_from_pages(cmd, &mkey->area, AT(create_mkey_in, cmd->in, klm_pas_mtt), shift,
				mkey->start & (BIT_ULL(shift) - 1), size);
	require(cmd, !mkey->writable || !mkey->area.read_only, VIOLATION_DMA,
		"the key allows writes, but its umem does not");
}

void create_mkey(struct command *cmd)
{
	struct mkey *mkey = object_new(cmd, sizeof(*mkey));
	const uint8_t *context = AT(create_mkey_in, cmd->in, memory_key_mkey_entry);
	unsigned mode =
		GET(mkc, context, access_mode_4_2) << 2 | GET(mkc, context, access_mode_1_0);
	struct pd *pd = object_hold(cmd, &mkey->object, KIND_PD, GET(mkc, context, pd));

	mkey->object.release = release_mkey;
	mkey->pd = pd;
	mkey->start = GET64(mkc, context, start_addr);
	mkey->variant = GET(mkc, context, mkey_7_0);
	mkey->writable = GET(mkc, context, lw);
	mkey->free = GET(mkc, context, free);
	mkey->remappable = GET(mkc, context, umr_en) && mode == MLX5_MKC_ACCESS_MODE_MTT &&
			   !GET(create_mkey_in, cmd->in, mkey_umem_valid);
	COUNT(cmd->nic, relaxed_mkeys, GET(mkc, context, relaxed_ordering_write));
	REQUIRE_CAP(cmd, GET(mkc, context, relaxed_ordering_write), CAP, relaxed_ordering_write);
	REQUIRE_CAP(cmd, GET(mkc, context, relaxed_ordering_read), CAP, relaxed_ordering_read);
	if (!require(cmd, mode <= MLX5_MKC_ACCESS_MODE_MTT && (!mkey->free || mkey->remappable),
		     VIOLATION_UNMODELLED,
		     "indirect keys, and free keys without pages, are not modelled"))
		return;
	if (mode == MLX5_MKC_ACCESS_MODE_MTT) {
		translate_mkey(cmd, mkey, context);
	} else if (require(cmd, !cmd->uid, VIOLATION_PARAMETER,
			   "a user context may not use physical addresses")) {
		mkey->area.offset = mkey->start;
		mkey->area.size =
			GET(mkc, context, length64) ? UINT64_MAX : GET64(mkc, context, len);
		pd->physical = true;
	}
}
