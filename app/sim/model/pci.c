/* SPDX-License-Identifier: BSD-3-Clause */
#include "pci.h"

#include <linux/pci_regs.h>

#include "device.h"

enum {
	EXPRESS_CAPABILITY = 0x60,
	MSIX_CAPABILITY = 0x9c,
	CLASS_ETHERNET = 0x0200,
	EXPRESS_VERSION = 2,
	COMMAND_INTERFACE = 5,
	SYNDROME_FIRMWARE_ERROR = 1,
	/* Offsets in the BAR. Its pages from the sixteenth on are UARs. */
	COMMAND_QUEUE_LOW = OFFSET(initial_seg, cmdq_phy_addr_31_12) / 8,
	COMMAND_QUEUE_HIGH = OFFSET(initial_seg, cmdq_phy_addr_63_32) / 8,
	COMMAND_DOORBELL = OFFSET(initial_seg, command_doorbell_vector) / 8,
	INTERNAL_TIMER = 0x1000,
	REAL_TIME = 0x1040,
	MSIX_TABLE = 0x2000,
	MSIX_PENDING = 0x3000,
	FIRST_UAR = 0x10,
};

struct vector {
	uint64_t address;
	uint32_t data, control;
};

struct pci {
	struct nic *nic;
	pci_signal *signal;
	void *opaque;
	uint8_t config[PCI_CFG_SPACE_SIZE], writable[PCI_CFG_SPACE_SIZE];
	uint8_t segment[MSIX_TABLE]; /* the initialisation segment */
	struct vector vectors[NIC_VECTORS];
	uint64_t pending;
	uint64_t command_queue;
	uint32_t rung;       /* a bit for each command slot */
	uint8_t doorbell[8]; /* a UAR register may be stored in two halves */
};

static uint16_t config_word(const struct pci *pci, unsigned offset)
{
	return pci->config[offset] | pci->config[offset + 1] << 8;
}

static void reset_config(struct pci *pci)
{
	const struct nic_config *config = &pci->nic->config;
	const struct {
		unsigned offset, size;
		uint32_t value, writable;
	} registers[] = {
		{PCI_VENDOR_ID, 2, NIC_VENDOR, 0},
		{PCI_DEVICE_ID, 2, function_device_id(config->profile, config->function), 0},
		{PCI_COMMAND, 2, 0,
		 PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE},
		{PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0},
		{PCI_CLASS_DEVICE, 2, CLASS_ETHERNET, 0},
		{PCI_CACHE_LINE_SIZE, 1, 0, UINT8_MAX},
		{PCI_BASE_ADDRESS_0, 4, 0, -PCI_BAR_BYTES},
		{PCI_SUBSYSTEM_VENDOR_ID, 2, NIC_VENDOR, 0},
		{PCI_SUBSYSTEM_ID, 2, 1, 0},
		{PCI_CAPABILITY_LIST, 1, EXPRESS_CAPABILITY, 0},
		{PCI_INTERRUPT_LINE, 1, 0, UINT8_MAX},
		{EXPRESS_CAPABILITY, 2, PCI_CAP_ID_EXP | MSIX_CAPABILITY << 8, 0},
		{EXPRESS_CAPABILITY + PCI_EXP_FLAGS, 2, EXPRESS_VERSION | PCI_EXP_TYPE_RC_END << 4,
		 0},
		{EXPRESS_CAPABILITY + PCI_EXP_DEVCAP, 4, PCI_EXP_DEVCAP_FLR, 0},
		{EXPRESS_CAPABILITY + PCI_EXP_DEVCTL, 2,
		 PCI_EXP_DEVCTL_READRQ_512B | PCI_EXP_DEVCTL_RELAX_EN, UINT16_MAX},
		{MSIX_CAPABILITY, 2, PCI_CAP_ID_MSIX, 0},
		{MSIX_CAPABILITY + PCI_MSIX_FLAGS, 2, NIC_VECTORS - 1,
		 PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL},
		{MSIX_CAPABILITY + PCI_MSIX_TABLE, 4, MSIX_TABLE, 0},
		{MSIX_CAPABILITY + PCI_MSIX_PBA, 4, MSIX_PENDING, 0},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
		for (unsigned byte = 0; byte < registers[i].size; byte++) {
			pci->config[registers[i].offset + byte] = registers[i].value >> 8 * byte;
			pci->writable[registers[i].offset + byte] =
				registers[i].writable >> 8 * byte;
		}
	}
}

void pci_reset(struct pci *pci)
{
	const uint16_t *firmware = pci->nic->config.profile->firmware;

	*pci = (struct pci){.nic = pci->nic, .signal = pci->signal, .opaque = pci->opaque};
	nic_reset(pci->nic);
	reset_config(pci);
	for (int i = 0; i < NIC_VECTORS; i++)
		pci->vectors[i].control = PCI_MSIX_ENTRY_CTRL_MASKBIT;
	SET(initial_seg, pci->segment, fw_rev_minor, firmware[1]);
	SET(initial_seg, pci->segment, fw_rev_subminor, firmware[2]);
	SET(initial_seg, pci->segment, cmd_interface_rev, COMMAND_INTERFACE);
	SET(initial_seg, pci->segment, log_cmdq_size, __builtin_ctz(COMMAND_SLOTS));
	SET(initial_seg, pci->segment, log_cmdq_stride, __builtin_ctz(BYTES(cmd_queue_entry)));
}

struct pci *pci_new(struct nic *nic, pci_signal *signal, void *opaque)
{
	struct pci *pci = g_new(struct pci, 1);

	*pci = (struct pci){.nic = nic, .signal = signal, .opaque = opaque};
	pci_reset(pci);
	return pci;
}

static enum health health_of(const struct pci *pci)
{
	return pci->nic->config.faults->health;
}

bool pci_is_master(const struct pci *pci)
{
	return config_word(pci, PCI_COMMAND) & PCI_COMMAND_MASTER;
}

static void send_pending(struct pci *pci)
{
	uint16_t flags = config_word(pci, MSIX_CAPABILITY + PCI_MSIX_FLAGS);

	if (!(flags & PCI_MSIX_FLAGS_ENABLE) || flags & PCI_MSIX_FLAGS_MASKALL ||
	    !pci_is_master(pci))
		return;
	for (int i = 0; i < NIC_VECTORS; i++) {
		if (pci->pending & BIT(i) &&
		    !(pci->vectors[i].control & PCI_MSIX_ENTRY_CTRL_MASKBIT)) {
			pci->pending &= ~BIT(i);
			pci->signal(pci->opaque, pci->vectors[i].address, pci->vectors[i].data);
		}
	}
}

void pci_interrupt(struct pci *pci, unsigned vector)
{
	pci->pending |= BIT(vector);
	send_pending(pci);
}

static bool within(uint32_t offset, size_t size, uint32_t start, size_t length)
{
	return offset >= start && offset + size <= start + length;
}

/*
 * A removed function still answers here: with no hot-plug slot, Linux would wait a minute for it.
 */
void pci_config_read(struct pci *pci, unsigned offset, void *data, size_t size)
{
	memset(data, 0xff, size);
	if (within(offset, size, 0, sizeof(pci->config)))
		memcpy(data, pci->config + offset, size);
}

void pci_config_write(struct pci *pci, unsigned offset, const void *data, size_t size)
{
	const uint8_t *bytes = data;

	if (!within(offset, size, 0, sizeof(pci->config)))
		return;
	for (size_t i = 0; i < size; i++)
		pci->config[offset + i] ^=
			(pci->config[offset + i] ^ bytes[i]) & pci->writable[offset + i];
	if (config_word(pci, EXPRESS_CAPABILITY + PCI_EXP_DEVCTL) & PCI_EXP_DEVCTL_BCR_FLR)
		pci_reset(pci);
	send_pending(pci);
}

/* Dead firmware reports a syndrome that asks for a reset, and its heart stops. */
static void refresh_segment(struct pci *pci)
{
	bool dead = health_of(pci) == HEALTH_FATAL;
	bool blank = has_quirk(pci->nic, QUIRK_BLANK_SEGMENT);

	store64(pci->segment + INTERNAL_TIMER, blank ? 0 : pci->nic->clock);
	if (CAP(pci->nic, rq_ts_format))
		store64(pci->segment + REAL_TIME, real_time(pci->nic));
	SET(initial_seg, pci->segment, fw_rev_major,
	    blank ? 0 : pci->nic->config.profile->firmware[0]);
	SET(initial_seg, pci->segment, health_buffer.synd, dead ? SYNDROME_FIRMWARE_ERROR : 0);
	SET(initial_seg, pci->segment, health_buffer.rfr, dead);
	if (!dead)
		SET(initial_seg, pci->segment, health_counter,
		    pci->nic->now / MILLISECOND % INDEX_MASK);
}

void pci_bar_read(struct pci *pci, uint32_t offset, void *data, size_t size)
{
	refresh_segment(pci);
	if (health_of(pci) == HEALTH_REMOVED)
		memset(data, 0xff, size);
	else if (within(offset, size, 0, sizeof(pci->segment)))
		memcpy(data, pci->segment + offset, size);
	else if (within(offset, size, MSIX_TABLE, sizeof(pci->vectors)))
		memcpy(data, (uint8_t *)pci->vectors + offset - MSIX_TABLE, size);
	else if (within(offset, size, MSIX_PENDING, sizeof(pci->pending)))
		memcpy(data, (uint8_t *)&pci->pending + offset - MSIX_PENDING, size);
	else
		memset(data, 0, size);
}

/* Of a WQE copied to a BlueFlame register only the doorbell counts; the ring has the rest. */
static void write_uar(struct pci *pci, uint32_t uar, unsigned offset, const void *data, size_t size)
{
	unsigned within_register =
		offset % (offset < UAR_SEND ? sizeof(pci->doorbell) : UAR_SEND_STRIDE);

	if (!within(within_register, size, 0, sizeof(pci->doorbell)))
		return;
	memcpy(pci->doorbell + within_register, data, size);
	if (offset == UAR_EQ_ARM || offset == UAR_EQ_UPDATE ||
	    within_register + size == sizeof(pci->doorbell))
		nic_uar_write(pci->nic, uar, offset - within_register, pci->doorbell);
}

void pci_bar_write(struct pci *pci, uint32_t offset, const void *data, size_t size)
{
	uint32_t word = size == sizeof(word) ? load32(data) : 0;

	if (offset / ADAPTER_PAGE >= FIRST_UAR) {
		write_uar(pci, offset / ADAPTER_PAGE, offset % ADAPTER_PAGE, data, size);
	} else if (within(offset, size, MSIX_TABLE, sizeof(pci->vectors))) {
		memcpy((uint8_t *)pci->vectors + offset - MSIX_TABLE, data, size);
		send_pending(pci);
	} else if (offset == COMMAND_QUEUE_HIGH) {
		SET(initial_seg, pci->segment, cmdq_phy_addr_63_32, word);
	} else if (offset == COMMAND_QUEUE_LOW) {
		SET(initial_seg, pci->segment, cmdq_phy_addr_31_12, word >> ADAPTER_PAGE_SHIFT);
		pci->command_queue =
			load64(pci->segment + COMMAND_QUEUE_HIGH) & -(uint64_t)ADAPTER_PAGE;
	} else if (offset == COMMAND_DOORBELL) {
		pci->rung |= word;
	}
}

bool pci_work(struct pci *pci)
{
	if (!pci->rung || health_of(pci) != HEALTHY || !pci_is_master(pci))
		return false;
	for (; pci->rung; pci->rung &= pci->rung - 1)
		mailbox_serve(pci->nic, pci->command_queue, __builtin_ctz(pci->rung));
	return true;
}
