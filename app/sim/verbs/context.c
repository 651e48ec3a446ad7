/* SPDX-License-Identifier: BSD-3-Clause */
/* An open device: its file, its UAR pages, and what it says about itself. */
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim.h"

enum {
	MELLANOX_OUI = 0x0002c9,
	PHYSICAL_DISABLED = 3,
	PHYSICAL_UP = 5,
	WIDTH_1X = 1,
	WIDTH_4X = 2,
	SPEED_EDR = 32,
	RSS_FIELDS = 0xff, /* addresses and ports of IPv4, IPv6, TCP and UDP */
	CACHE_LINE = 64,
	CLOCK_SHIFT = 23,
	CLOCK_BITS = 41,
	SWITCHDEV_PORTS = 3, /* the function itself, one virtual function, and the uplink */
	UPLINK_VPORT = 0xffff,
};

#define CONTEXT_BYTES ((size_t)CONTEXT_PAGES * ADAPTER_PAGE)

/*
 * The device file is a sparse memory file, so that a UAR or the clock is mapped as plain memory.
 * It is positioned at its sealed end, so that write() fails.
 */
static int make_file(uint8_t **pages)
{
	int fd = memfd_create("uverbs", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -1;
	if (!ftruncate(fd, CONTEXT_BYTES) && !fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) &&
	    lseek(fd, 0, SEEK_END) > 0) {
		*pages = mmap(NULL, CONTEXT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		if (*pages != MAP_FAILED)
			return fd;
	}
	close(fd);
	return -1;
}

/* Returns the descriptor, or -1 with errno set. */
int context_open(unsigned port)
{
	uint8_t *pages;
	int fd = make_file(&pages);

	if (fd < 0)
		return -1;
	struct device *device = device_get(port);

	if (!device) {
		munmap(pages, CONTEXT_BYTES);
		close(fd);
		errno = EBUSY;
		return -1;
	}
	struct context *context = g_new(struct context, 1);

	*context = (struct context){
		.device = device,
		.fds = g_array_new(false, false, sizeof(fd)),
		.pages = pages,
		.objects = g_hash_table_new(NULL, NULL),
		.uars = g_ptr_array_new(),
		.channels = g_ptr_array_new(),
	};
	g_array_append_val(context->fds, fd);
	if (!shim.contexts)
		shim.contexts = g_ptr_array_new();
	g_ptr_array_add(shim.contexts, context);
	shim.open_contexts++;
	return fd;
}

static int place_of(const struct context *context, int fd)
{
	for (unsigned i = 0; i < context->fds->len; i++)
		if (g_array_index(context->fds, int, i) == fd)
			return i;
	return -1;
}

struct context *context_of(int fd)
{
	for (unsigned i = 0; i < shim.open_contexts; i++)
		if (place_of(shim.contexts->pdata[i], fd) >= 0)
			return shim.contexts->pdata[i];
	return NULL;
}

/* When a device goes, the kernel frees all that its users had, and their calls give EIO. */
void context_remove(struct context *context)
{
	context->removed = true;
	uobjects_destroy_all(context);
}

/* The context lives until the last of its descriptors is closed. */
void context_close(struct context *context, int fd)
{
	g_array_remove_index(context->fds, place_of(context, fd));
	if (context->fds->len)
		return;
	engine_catch_up();
	if (!context->excused)
		uobjects_report_leaks(context);
	uobjects_destroy_all(context);
	g_ptr_array_remove(shim.contexts, context);
	shim.open_contexts--;
	channels_free(context);
	traps_forget(context);
	device_put(context->device);
	munmap(context->pages, CONTEXT_BYTES);
	g_hash_table_unref(context->objects);
	g_ptr_array_unref(context->uars);
	g_array_unref(context->fds);
	g_free(context);
}

static uint8_t *page_of(const struct context *context, unsigned page)
{
	return context->pages + (size_t)page * ADAPTER_PAGE;
}

static void sample_register(struct context *context, uint32_t uar, unsigned offset)
{
	_Atomic uint64_t *reg = (void *)(page_of(context, FIRST_UAR_PAGE + uar) + offset);

	if (*reg)
		nic_uar_sample(context->device->nic, uar, offset,
			       (uint8_t *)&(uint64_t){atomic_exchange(reg, 0)});
}

/* Ties the NIC's ticks to the time of day, anew each second. Readers retry if `sign` moves. */
static void show_time_of_day(struct context *context, uint64_t ticks)
{
	struct mlx5_ib_clock_info *info = (void *)page_of(context, CLOCK_INFO_PAGE);
	_Atomic uint32_t *sign = (void *)&info->sign;
	uint64_t khz = CAP(context->device, device_frequency_khz);

	if (info->mult && ticks - info->cycles < 1000 * khz)
		return;
	*sign += MLX5_IB_CLOCK_INFO_KERNEL_UPDATING;
	info->nsec = g_get_real_time() * 1000;
	info->cycles = ticks;
	info->shift = CLOCK_SHIFT;
	info->mult = (MILLISECOND << CLOCK_SHIFT) / khz;
	info->mask = BIT_ULL(CLOCK_BITS) - 1;
	*sign += MLX5_IB_CLOCK_INFO_KERNEL_UPDATING;
}

/* Shows the clock, and takes what has been stored to the UARs since the last look. */
void context_sample(struct context *context)
{
	show_time_of_day(context, nic_clock(context->device->nic));
	*(_Atomic uint64_t *)page_of(context, CLOCK_PAGE) =
		htobe64(nic_clock(context->device->nic));
	for (unsigned i = 0; i < context->uars->len; i++) {
		uint32_t uar = ((struct uar *)context->uars->pdata[i])->number;

		sample_register(context, uar, UAR_CQ_ARM);
		for (unsigned offset = UAR_SEND; offset < ADAPTER_PAGE; offset += UAR_SEND_STRIDE)
			sample_register(context, uar, offset);
	}
}

static void release_uar(struct uobject *object)
{
	g_ptr_array_remove(object->context->uars, object);
}

void alloc_uar(struct call *call)
{
	struct uar *uar = call_create(call, TYPE_UAR, sizeof(*uar));
	COMMAND(in, alloc_uar, ALLOC_UAR);

	uar->number = call_make(call, in, sizeof(in));
	if (call->error)
		return;
	uar->object.release = release_uar;
	g_ptr_array_add(call->context->uars, uar);
	call_return(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, uar->object.handle);
	CALL_WRITE(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, uint64_t,
		   (uint64_t)(FIRST_UAR_PAGE + uar->number) * ADAPTER_PAGE);
	CALL_WRITE(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, uint32_t, ADAPTER_PAGE);
	CALL_WRITE(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, uint32_t, uar->number);
}

static unsigned port_count(const struct device *device)
{
	return nic_config(device->nic)->function == FUNCTION_SWITCHDEV ? SWITCHDEV_PORTS : 1;
}

static bool needs_inline_header(struct device *device)
{
	COMMAND(in, query_nic_vport_context, QUERY_NIC_VPORT_CONTEXT);
	uint8_t out[BYTES(query_nic_vport_context_out)];

	nic_execute(device->nic, in, sizeof(in), out, sizeof(out));
	return GET(query_nic_vport_context_out, out, nic_vport_context.min_wqe_inline_mode);
}

static void describe_context(struct call *call, uint16_t attribute)
{
	struct device *device = call->device;
	uint32_t max_wr = BIT(CAP(device, log_max_qp_sz));
	struct mlx5_ib_alloc_ucontext_resp response = {
		.qp_tab_size = BIT(CAP(device, log_max_qp)),
		.bf_reg_size = BIT(CAP(device, log_bf_reg_size)),
		.cache_line_size = CACHE_LINE,
		.max_sq_desc_sz = CAP(device, max_wqe_sz_sq),
		.max_rq_desc_sz = CAP(device, max_wqe_sz_rq),
		.max_send_wqebb = max_wr,
		.max_recv_wr = max_wr,
		.max_srq_recv_wr = max_wr,
		.num_ports = port_count(device),
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
		.response_length = sizeof(response),
		.cqe_version = CAP(device, cqe_version),
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE,
		.eth_min_inline = needs_inline_header(device) ? MLX5_USER_INLINE_MODE_L2
							      : MLX5_USER_INLINE_MODE_NONE,
		.clock_info_versions = BIT(MLX5_IB_CLOCK_INFO_V1),
		.log_uar_size = ADAPTER_PAGE_SHIFT,
		.num_uars_per_page = 1,
	};

	call_write(call, attribute, &response, sizeof(response));
	/* QUERY_CONTEXT numbers these two alike. */
	CALL_WRITE(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, uint32_t, 1);
	CALL_WRITE(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, uint64_t,
		   IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS);
}

static void release_context(struct uobject *object)
{
	object->context->device->domains--;
	device_review_loopback(object->context->device);
}

void get_context(struct call *call)
{
	struct context *context = call->context;
	struct mlx5_ib_alloc_ucontext_req_v2 request;
	COMMAND(uctx, create_uctx, CREATE_UCTX);
	COMMAND(domain, alloc_transport_domain, ALLOC_TRANSPORT_DOMAIN);

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	bool devx = request.flags & MLX5_IB_ALLOC_UCTX_DEVX;

	expect(call, !devx || !nic_config(call->device->nic)->faults->no_devx, EINVAL);
	if (!expect(call, !context->own, EINVAL))
		return;
	call_create(call, TYPE_CONTEXT, sizeof(struct uobject));
	context->uid = devx ? call_make(call, uctx, sizeof(uctx)) : 0;
	context->transport_domain = call_make(call, domain, sizeof(domain));
	if (call->error) {
		context->uid = 0;
		return;
	}
	context->own = call->created;
	context->own->release = release_context;
	call->device->domains++;
	device_review_loopback(call->device);
	describe_context(call, UVERBS_ATTR_UHW_OUT);
}

/* For ibv_import_device(). */
void query_context(struct call *call)
{
	if (expect(call, call->context->own, EINVAL))
		describe_context(call, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX);
}

static struct ib_uverbs_query_device_resp basic_attributes(const struct device *device)
{
	const struct profile *profile = nic_config(device->nic)->profile;
	uint64_t guid =
		htobe64(device->underlay ? ib_port_guid(device->port) - 1 : nic_guid(device->port));

	return (struct ib_uverbs_query_device_resp){
		.fw_ver = (uint64_t)profile->firmware[0] << 32 | profile->firmware[1] << 16 |
			  profile->firmware[2],
		.node_guid = guid,
		.sys_image_guid = guid,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = -(uint64_t)ADAPTER_PAGE,
		.vendor_id = MELLANOX_OUI,
		.vendor_part_id = function_device_id(profile, nic_config(device->nic)->function),
		.max_qp = BIT(CAP(device, log_max_qp)),
		.max_qp_wr = BIT(CAP(device, log_max_qp_sz)),
		.device_cap_flags =
			IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
			(device->underlay ? IBV_DEVICE_UD_IP_CSUM : IBV_DEVICE_RAW_IP_CSUM) |
			IBV_DEVICE_MANAGED_FLOW_STEERING,
		.max_sge = CAP(device, max_wqe_sz_rq) / DS_BYTES - 2,
		.max_cq = BIT(CAP(device, log_max_cq)),
		.max_cqe = BIT(CAP(device, log_max_cq_sz)) - 1,
		.max_mr = BIT(CAP(device, log_max_mkey)),
		.max_pd = BIT(CAP(device, log_max_pd)),
		.max_pkeys = device->underlay ? PKEYS : 1,
		.phys_port_cnt = port_count(device),
	};
}

void query_device(struct call *call)
{
	struct ib_uverbs_query_device_resp response = basic_attributes(call->device);

	/* libibverbs learns that this ioctl exists from the error to a call without an output. */
	if (expect(call, call_attribute(call, UVERBS_ATTR_CORE_OUT), ENOSPC))
		call_write(call, UVERBS_ATTR_CORE_OUT, &response, sizeof(response));
}

struct mlx5_ib_striding_rq_caps striding_rq_caps(const struct device *device)
{
	return (struct mlx5_ib_striding_rq_caps){
		.min_single_stride_log_num_of_bytes = MIN_LOG_STRIDE_BYTES,
		.max_single_stride_log_num_of_bytes = MAX_LOG_STRIDE_BYTES,
		.min_single_wqe_log_num_of_strides = CAP(device, ext_stride_num_range)
							     ? MIN_LOG_STRIDES_EXTENDED
							     : MIN_LOG_STRIDES,
		.max_single_wqe_log_num_of_strides = MAX_LOG_STRIDES,
		.supported_qpts = BIT(IBV_QPT_RAW_PACKET),
	};
}

static void describe_tunnels(const struct device *device, struct mlx5_ib_query_device_resp *to)
{
	to->tunnel_offloads_caps =
		ETH_CAP(device, tunnel_stateless_vxlan) * MLX5_IB_TUNNELED_OFFLOADS_VXLAN |
		ETH_CAP(device, tunnel_stateless_gre) * MLX5_IB_TUNNELED_OFFLOADS_GRE |
		ETH_CAP(device, tunnel_stateless_geneve_rx) * MLX5_IB_TUNNELED_OFFLOADS_GENEVE;
	if (ETH_CAP(device, swp))
		to->sw_parsing_caps = (struct mlx5_ib_sw_parsing_caps){
			MLX5_IB_SW_PARSING | ETH_CAP(device, swp_csum) * MLX5_IB_SW_PARSING_CSUM |
				ETH_CAP(device, swp_lso) * MLX5_IB_SW_PARSING_LSO,
			BIT(IBV_QPT_RAW_PACKET)};
}

static void describe_offloads(struct call *call)
{
	const struct device *device = call->device;
	struct mlx5_ib_query_device_resp response = {
		.response_length = sizeof(response),
		.tso_caps = {BIT(ETH_CAP(device, max_lso_cap)), BIT(IBV_QPT_RAW_PACKET)},
		.rss_caps = {.rx_hash_fields_mask = RSS_FIELDS,
			     .rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ},
		.cqe_comp_caps = {CAP(device, cqe_compression_max_num),
				  MLX5_IB_CQE_RES_FORMAT_HASH | MLX5_IB_CQE_RES_FORMAT_CSUM},
		.striding_rq_caps = striding_rq_caps(device),
	};

	describe_tunnels(device, &response);
	if (CAP(device, mini_cqe_resp_stride_index))
		response.cqe_comp_caps.supported_format |= MLX5_IB_CQE_RES_FORMAT_CSUM_STRIDX;
	if (ETH_CAP(device, multi_pkt_send_wqe))
		response.mlx5_ib_support_multi_pkt_send_wqes |= MLX5_IB_ALLOW_MPW;
	if (ETH_CAP(device, enhanced_multi_pkt_send_wqe))
		response.mlx5_ib_support_multi_pkt_send_wqes |= MLX5_IB_SUPPORT_EMPW;
	call_write(call, UVERBS_ATTR_UHW_OUT, &response, sizeof(response));
}

void query_device_ex(struct call *call)
{
	const struct device *device = call->device;
	struct ib_uverbs_ex_query_device_resp response = {
		.base = basic_attributes(device),
		.response_length = sizeof(response),
		.timestamp_mask = INT64_MAX,
		.hca_core_clock = CAP(device, device_frequency_khz),
		.rss_caps = {BIT(IBV_QPT_RAW_PACKET), BIT(CAP(device, log_max_rqt)),
			     BIT(CAP(device, log_max_rqt_size)), 0},
		.max_wq_type_rq = BIT(CAP(device, log_max_rq)),
		.raw_packet_caps = IBV_RAW_PACKET_CAP_CVLAN_STRIPPING | IBV_RAW_PACKET_CAP_IP_CSUM,
	};

	response.device_cap_flags_ex = response.base.device_cap_flags;
	if (CAP(device, end_pad))
		response.device_cap_flags_ex |= IBV_DEVICE_PCI_WRITE_END_PADDING;
	if (ETH_CAP(device, scatter_fcs)) {
		response.device_cap_flags_ex |= IBV_DEVICE_RAW_SCATTER_FCS;
		response.raw_packet_caps |= IBV_RAW_PACKET_CAP_SCATTER_FCS;
	}
	call_write(call, UVERBS_ATTR_CORE_OUT, &response, sizeof(response));
	describe_offloads(call);
}

void query_port(struct call *call)
{
	const struct nic_config *config = nic_config(call->device->nic);
	const uint64_t number = call_number(call, UVERBS_ATTR_QUERY_PORT_PORT_NUM);
	bool up = number == port_count(call->device) && netdev_running(call->device->port);

	if (!expect(call, number >= 1 && number <= port_count(call->device), EINVAL) ||
	    !expect(call, call->device->health == HEALTHY, ENOLINK))
		return;
	struct ib_uverbs_query_port_resp port = {
		.state = up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.phys_state = up ? PHYSICAL_UP : PHYSICAL_DISABLED,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_1024,
		.active_width = config->profile->megabits == 25000 ? WIDTH_1X : WIDTH_4X,
		.active_speed = SPEED_EDR,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
	};

	if (config->subnet) {
		port.link_layer = IBV_LINK_LAYER_INFINIBAND;
		port.active_mtu = IBV_MTU_4096;
		port.lid = config->subnet->lid;
		port.sm_lid = config->subnet->sm_lid;
		port.gid_tbl_len = 1;
		port.pkey_tbl_len = PKEYS;
	}
	CALL_WRITE(call, UVERBS_ATTR_QUERY_PORT_RESP, struct ib_uverbs_query_port_resp_ex,
		   .legacy_resp = port);
}

/* For mlx5dv_query_port(), which has something to tell only in switchdev mode. */
void query_vport(struct call *call)
{
	const uint64_t number = call_number(call, MLX5_IB_ATTR_QUERY_PORT_PORT_NUM);
	const unsigned count = port_count(call->device);

	expect(call, !shim.rig->old_kernel, EPROTONOSUPPORT);
	if (expect(call, number >= 1 && number <= count, EINVAL))
		CALL_WRITE(call, MLX5_IB_ATTR_QUERY_PORT, struct mlx5_ib_uapi_query_port,
			   .flags = count > 1 ? MLX5_IB_UAPI_QUERY_PORT_VPORT : 0,
			   .vport = count > 1 && number == count ? UPLINK_VPORT : number - 1);
}
