/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In nft's language:
 *
 *	table inet qpmd-ipoib-IFINDEX {
 *		flags owner
 *		set ports { type inet_proto . inet_service }
 *		set ports4 { type inet_proto . inet_service . ipv4_addr }
 *		set ports6 { type inet_proto . inet_service . ipv6_addr }
 *		chain prerouting {
 *			type filter hook prerouting priority raw
 *			iif IFINDEX meta pkttype host meta ipsec missing
 *				meta l4proto . th dport @ports drop
 *			The same with ". ip daddr @ports4", and with ". ip6 daddr @ports6"
 *		}
 *		chain defragment { tproxy to :1 }
 *	}
 *
 * No packet reaches the second chain. Its rule only makes Linux reassemble before the prerouting
 * hook, which tproxy does without turning connection tracking on.
 */
#include "nftables.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter_ipv4.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <netpacket/packet.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FILTER_CHAIN "prerouting"
#define DEFRAG_CHAIN "defragment"

enum {
	BUFFER_SIZE = 8192,
	PORTS_PER_BATCH = 192,
	/* The kernel ignores a set's type, which tells nft how to print it. */
	TYPE_IPV4_ADDR = 7,
	TYPE_IPV6_ADDR = 8,
	TYPE_INET_PROTO = 12,
	TYPE_INET_SERVICE = 13,
	TYPE_BITS = 6
};

/* Each part takes whole registers of 32 bits. A key ends with as much address as its set has. */
struct key {
	uint8_t protocol, protocol_padding[3];
	uint16_t port, port_padding;
	uint8_t address[sizeof(struct in6_addr)];
};

static const struct set {
	const char *name;
	uint8_t family, address_type, address_offset, address_size;
} sets[] = {
	{"ports"},
	{"ports4", NFPROTO_IPV4, TYPE_IPV4_ADDR, offsetof(struct ip, ip_dst), sizeof(in_addr_t)},
	{"ports6", NFPROTO_IPV6, TYPE_IPV6_ADDR, offsetof(struct ip6_hdr, ip6_dst),
	 sizeof(struct in6_addr)},
};

struct nftables {
	struct mnl_socket *netlink;
	char name[32];
	struct nlmsghdr *message;      /* the last one in the buffer */
	struct nlattr *element, *data; /* of the expression that is being written */
	char buffer[BUFFER_SIZE] __attribute__((aligned(NLMSG_ALIGNTO)));
};

static void add_header(struct nftables *table, uint16_t type, uint16_t flags)
{
	struct nfgenmsg *header;

	table->message = mnl_nlmsg_put_header(type == NFNL_MSG_BATCH_BEGIN
						      ? table->buffer
						      : mnl_nlmsg_get_payload_tail(table->message));
	table->message->nlmsg_type = type;
	table->message->nlmsg_flags = NLM_F_REQUEST | flags;
	header = mnl_nlmsg_put_extra_header(table->message, sizeof(*header));
	*header = (struct nfgenmsg){NFPROTO_INET, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};
}

static void put_number(struct nftables *table, uint16_t type, uint32_t value)
{
	mnl_attr_put_u32(table->message, type, htonl(value));
}

static void put_text(struct nftables *table, uint16_t type, const char *text)
{
	mnl_attr_put_strz(table->message, type, text);
}

static struct nlattr *begin_nest(struct nftables *table, uint16_t type)
{
	return mnl_attr_nest_start(table->message, type);
}

static void end_nest(struct nftables *table, struct nlattr *nest)
{
	mnl_attr_nest_end(table->message, nest);
}

static void put_value(struct nftables *table, uint16_t type, const void *value, size_t size)
{
	struct nlattr *nest = begin_nest(table, type);

	mnl_attr_put(table->message, NFTA_DATA_VALUE, size, value);
	end_nest(table, nest);
}

/* Every command names the table, each with an attribute of its own. */
static void add_command(struct nftables *table, uint16_t command, uint16_t table_attribute)
{
	add_header(table, NFNL_SUBSYS_NFTABLES << 8 | command,
		   command == NFT_MSG_DELSETELEM ? 0 : NLM_F_CREATE);
	put_text(table, table_attribute, table->name);
}

/* The kernel processes a batch during the send, and replies only if it fails. */
static int commit(struct nftables *table)
{
	int err = 0;
	ssize_t size;

	add_header(table, NFNL_MSG_BATCH_END, 0);
	size = (char *)mnl_nlmsg_get_payload_tail(table->message) - table->buffer;
	if (mnl_socket_sendto(table->netlink, table->buffer, size) < 0)
		return -errno;
	while ((size = mnl_socket_recvfrom(table->netlink, table->buffer, BUFFER_SIZE)) > 0)
		if (mnl_cb_run(table->buffer, size, 0, 0, NULL, NULL) < 0 && err == 0)
			err = -errno;
	return err;
}

static void begin_expression(struct nftables *table, const char *name)
{
	table->element = begin_nest(table, NFTA_LIST_ELEM);
	put_text(table, NFTA_EXPR_NAME, name);
	table->data = begin_nest(table, NFTA_EXPR_DATA);
}

static void end_expression(struct nftables *table)
{
	end_nest(table, table->data);
	end_nest(table, table->element);
}

static void load_meta(struct nftables *table, enum nft_meta_keys key)
{
	begin_expression(table, "meta");
	put_number(table, NFTA_META_KEY, key);
	put_number(table, NFTA_META_DREG, NFT_REG32_00);
	end_expression(table);
}

static void match_meta(struct nftables *table, enum nft_meta_keys key, const void *value,
		       size_t size)
{
	load_meta(table, key);
	begin_expression(table, "cmp");
	put_number(table, NFTA_CMP_SREG, NFT_REG32_00);
	put_number(table, NFTA_CMP_OP, NFT_CMP_EQ);
	put_value(table, NFTA_CMP_DATA, value, size);
	end_expression(table);
}

static void load_payload(struct nftables *table, enum nft_payload_bases base, uint32_t offset,
			 uint32_t size, enum nft_registers target)
{
	begin_expression(table, "payload");
	put_number(table, NFTA_PAYLOAD_BASE, base);
	put_number(table, NFTA_PAYLOAD_OFFSET, offset);
	put_number(table, NFTA_PAYLOAD_LEN, size);
	put_number(table, NFTA_PAYLOAD_DREG, target);
	end_expression(table);
}

static void match_set(struct nftables *table, const struct set *set)
{
	if (set->address_size != 0) {
		match_meta(table, NFT_META_NFPROTO, &set->family, sizeof(set->family));
		load_payload(table, NFT_PAYLOAD_NETWORK_HEADER, set->address_offset,
			     set->address_size, NFT_REG32_02);
	}
	load_meta(table, NFT_META_L4PROTO);
	load_payload(table, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, uh_dport),
		     sizeof(uint16_t), NFT_REG32_01);
	begin_expression(table, "lookup");
	put_text(table, NFTA_LOOKUP_SET, set->name);
	put_number(table, NFTA_LOOKUP_SREG, NFT_REG32_00);
	end_expression(table);
}

static void drop_packet(struct nftables *table)
{
	struct nlattr *data, *verdict;

	begin_expression(table, "immediate");
	put_number(table, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
	data = begin_nest(table, NFTA_IMMEDIATE_DATA);
	verdict = begin_nest(table, NFTA_DATA_VERDICT);
	put_number(table, NFTA_VERDICT_CODE, NF_DROP);
	end_nest(table, verdict);
	end_nest(table, data);
	end_expression(table);
}

static size_t key_size(const struct set *set)
{
	return offsetof(struct key, address) + set->address_size;
}

static void add_set(struct nftables *table, const struct set *set)
{
	const uint32_t type = TYPE_INET_PROTO << TYPE_BITS | TYPE_INET_SERVICE;

	add_command(table, NFT_MSG_NEWSET, NFTA_SET_TABLE);
	put_text(table, NFTA_SET_NAME, set->name);
	put_number(table, NFTA_SET_ID, 1 + (set - sets));
	put_number(table, NFTA_SET_KEY_TYPE,
		   set->address_size != 0 ? type << TYPE_BITS | set->address_type : type);
	put_number(table, NFTA_SET_KEY_LEN, key_size(set));
}

static void add_chain(struct nftables *table, const char *chain)
{
	add_command(table, NFT_MSG_NEWCHAIN, NFTA_CHAIN_TABLE);
	put_text(table, NFTA_CHAIN_NAME, chain);
}

/* Returns the list of its expressions, for the caller to end. */
static struct nlattr *begin_rule(struct nftables *table, const char *chain)
{
	add_command(table, NFT_MSG_NEWRULE, NFTA_RULE_TABLE);
	put_text(table, NFTA_RULE_CHAIN, chain);
	return begin_nest(table, NFTA_RULE_EXPRESSIONS);
}

static void add_filter_chain(struct nftables *table, uint32_t ifindex)
{
	struct nlattr *nest;

	add_chain(table, FILTER_CHAIN);
	nest = begin_nest(table, NFTA_CHAIN_HOOK);
	put_number(table, NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING);
	put_number(table, NFTA_HOOK_PRIORITY, NF_IP_PRI_RAW);
	end_nest(table, nest);
	for (size_t i = 0; i < RTE_DIM(sets); i++) {
		nest = begin_rule(table, FILTER_CHAIN);
		match_meta(table, NFT_META_IIF, &ifindex, sizeof(ifindex));
		match_meta(table, NFT_META_PKTTYPE, &(uint8_t){PACKET_HOST}, sizeof(uint8_t));
		/* What IPsec has decrypted was not forwarded to the peer, so it is kept. */
		match_meta(table, NFT_META_SECPATH, &(uint8_t){false}, sizeof(uint8_t));
		match_set(table, &sets[i]);
		drop_packet(table);
		end_nest(table, nest);
	}
}

static void add_defrag_chain(struct nftables *table)
{
	struct nlattr *expressions;

	add_chain(table, DEFRAG_CHAIN);
	expressions = begin_rule(table, DEFRAG_CHAIN);
	begin_expression(table, "immediate");
	put_number(table, NFTA_IMMEDIATE_DREG, NFT_REG32_00);
	put_value(table, NFTA_IMMEDIATE_DATA, &(uint16_t){htons(1)}, sizeof(uint16_t));
	end_expression(table);
	begin_expression(table, "tproxy");
	put_number(table, NFTA_TPROXY_FAMILY, NFPROTO_UNSPEC);
	put_number(table, NFTA_TPROXY_REG_PORT, NFT_REG32_00);
	end_expression(table);
	end_nest(table, expressions);
}

static int install(struct nftables *table, unsigned int ifindex)
{
	snprintf(table->name, sizeof(table->name), "qpmd-ipoib-%u", ifindex);
	add_header(table, NFNL_MSG_BATCH_BEGIN, 0);
	add_command(table, NFT_MSG_NEWTABLE, NFTA_TABLE_NAME);
	put_number(table, NFTA_TABLE_FLAGS, NFT_TABLE_F_OWNER);
	for (size_t i = 0; i < RTE_DIM(sets); i++)
		add_set(table, &sets[i]);
	add_filter_chain(table, ifindex);
	add_defrag_chain(table);
	return commit(table);
}

struct nftables *nftables_create(unsigned int ifindex)
{
	struct nftables *table = calloc(1, sizeof(*table));
	int err;

	if (table == NULL)
		return NULL;
	table->netlink = mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC | SOCK_NONBLOCK);
	err = table->netlink != NULL ? install(table, ifindex) : -errno;
	if (err == 0)
		return table;
	nftables_destroy(table);
	errno = -err;
	return NULL;
}

void nftables_destroy(struct nftables *table)
{
	if (table != NULL && table->netlink != NULL)
		mnl_socket_close(table->netlink);
	free(table);
}

static int put_batch(struct nftables *table, const struct set *set, struct key key,
		     unsigned int first, unsigned int last, bool drop)
{
	struct nlattr *elements;

	add_header(table, NFNL_MSG_BATCH_BEGIN, 0);
	add_command(table, drop ? NFT_MSG_NEWSETELEM : NFT_MSG_DELSETELEM,
		    NFTA_SET_ELEM_LIST_TABLE);
	put_text(table, NFTA_SET_ELEM_LIST_SET, set->name);
	elements = begin_nest(table, NFTA_SET_ELEM_LIST_ELEMENTS);
	for (unsigned int port = first; port <= last; port++) {
		struct nlattr *element = begin_nest(table, NFTA_LIST_ELEM);

		key.port = htons(port);
		put_value(table, NFTA_SET_ELEM_KEY, &key, key_size(set));
		end_nest(table, element);
	}
	end_nest(table, elements);
	return commit(table);
}

int nftables_put_ports(struct nftables *table, uint8_t protocol, const struct in6_addr *address,
		       unsigned int first, unsigned int last, bool drop)
{
	const struct set *set = &sets[address == NULL ? 0 : address_is_v4(address) ? 1 : 2];
	struct key key = {protocol};
	int err = 0;

	if (address != NULL) {
		const struct ip_address ip = address_to_ip(address);

		memcpy(key.address, ip.bytes, sizeof(key.address));
	}
	for (; first <= last && err == 0; first += PORTS_PER_BATCH)
		err = put_batch(table, set, key, first, RTE_MIN(last, first + PORTS_PER_BATCH - 1),
				drop);
	return err;
}
