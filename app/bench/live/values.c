/* SPDX-License-Identifier: BSD-3-Clause */
#include "values.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#define BLANKS " \t"
/* Above this a bare number is likelier to mean bits, since no port sends as many packets. */
#define MOST_BARE_RATE 1e9

enum {
	WORD_SIZE = 64
};

static void refuse(struct value value, const char *wanted)
{
	argp_error(value.state, "--%s takes %s, not \"%s\"", value.option, wanted, value.text);
}

/* Copies `length` bytes without the blanks around them. Too long a word comes out as "?". */
static char *trim(char word[WORD_SIZE], const char *text, size_t length)
{
	const size_t leading = RTE_MIN(strspn(text, BLANKS), length);

	while (length > leading && isblank((unsigned char)text[length - 1]))
		length--;
	if (snprintf(word, WORD_SIZE, "%.*s", (int)(length - leading), text + leading) >= WORD_SIZE)
		snprintf(word, WORD_SIZE, "?");
	return word;
}

/* Returns NAN if the text starts with no number. `unit` gets what follows it and its prefix. */
static double read_number(const char *text, char unit[WORD_SIZE])
{
	static const char prefixes[] = "kmg";
	char *end;
	double number = strtod(text, &end);
	const char *prefix;

	if (end == text)
		number = NAN;
	end += strspn(end, BLANKS);
	prefix = *end != '\0' ? strchr(prefixes, tolower((unsigned char)*end)) : NULL;
	if (prefix != NULL) {
		number = round(number * pow(1000, prefix - prefixes + 1));
		end++;
	}
	trim(unit, end, strlen(end));
	return number;
}

static double read_bounded(struct value value, const char *sign, double least, double most)
{
	char unit[WORD_SIZE];
	const double number = read_number(value.text, unit);

	if ((unit[0] != '\0' && strcmp(unit, sign) != 0) || !(number >= least && number <= most))
		argp_error(value.state, "--%s takes a %s from %g to %g, not \"%s\"", value.option,
			   sign[0] == '%' ? "percentage" : "number", least, most, value.text);
	return number;
}

/* It takes no prefix, since the m of 5m or 5ms would mean a million. */
double value_seconds(struct value value, double least, double most)
{
	char *end, unit[WORD_SIZE];
	double seconds = strtod(value.text, &end);

	if (strcmp(trim(unit, end, strlen(end)), "ms") == 0)
		seconds /= 1000;
	else if (unit[0] != '\0' && strcmp(unit, "s") != 0)
		seconds = NAN;
	if (end == value.text || !(seconds >= least && seconds <= most))
		argp_error(value.state,
			   "--%s takes from %g to %.0f seconds, as in 10, 10s or 500ms, not \"%s\"",
			   value.option, least, most, value.text);
	return seconds;
}

uint64_t value_whole(struct value value, double least, double most)
{
	const double number = read_bounded(value, "", least, most);

	if (number != floor(number))
		refuse(value, "a whole number");
	return number;
}

double value_share(struct value value, double least_percent, double most_percent)
{
	return read_bounded(value, "%", least_percent, most_percent) / 100;
}

struct rate value_rate(struct value value)
{
	static const struct {
		const char *name;
		enum rate_unit unit;
	} units[] = {{"", RATE_PACKETS},   {"pps", RATE_PACKETS}, {"p/s", RATE_PACKETS},
		     {"bps", RATE_BITS},   {"b/s", RATE_BITS},    {"bit", RATE_BITS},
		     {"bit/s", RATE_BITS}, {"%", RATE_PERCENT}};
	static const struct {
		double least, most;
	} bounds[] = {[RATE_PACKETS] = {1, 1e10},
		      [RATE_BITS] = {1e3, 1e13},
		      [RATE_PERCENT] = {1e-6, 100}};
	char name[WORD_SIZE];
	const double amount = read_number(value.text, name);

	if (name[0] == '\0' && amount >= MOST_BARE_RATE)
		argp_error(value.state,
			   "--rate %s could mean bits or packets: end it in bps or pps",
			   value.text);
	if (name[0] == 'B' && strncasecmp(name, "bit", strlen("bit")) != 0)
		argp_error(value.state,
			   "--rate %s could mean bits or bytes: give bits, as in 10Gbps",
			   value.text);
	for (size_t i = 0; i < RTE_DIM(units); i++)
		if (strcasecmp(name, units[i].name) == 0 && amount >= bounds[units[i].unit].least &&
		    amount <= bounds[units[i].unit].most)
			return (struct rate){amount, units[i].unit};
	refuse(value, "a number of packets a second (14.88Mpps, from 1), of bits a second (10Gbps, "
		      "from 1k), or a percentage of the link's speed (50%, up to 100)");
	return (struct rate){0};
}

unsigned int value_size(struct value value)
{
	char word[WORD_SIZE];
	double size;

	if (strcasecmp(trim(word, value.text, strlen(value.text)), "imix") == 0)
		return SIZE_IMIX;
	size = read_number(value.text, word);
	if (word[0] != '\0' || !(size >= RTE_ETHER_MIN_LEN && size <= MAX_SIZE) ||
	    size != floor(size))
		argp_error(value.state,
			   "--%s takes a number from %d to %d, which includes the FCS, or imix, or "
			   "a list "
			   "with commas, not \"%s\"",
			   value.option, RTE_ETHER_MIN_LEN, MAX_SIZE, value.text);
	return size;
}

/* The version is 0 if the word is no address. */
static struct ip_address read_address(const char *word)
{
	struct ip_address ip = {0};

	if (inet_pton(AF_INET, word, ip.bytes) == 1)
		ip.version = 4;
	else if (inet_pton(AF_INET6, word, ip.bytes) == 1)
		ip.version = 6;
	return ip;
}

/* Returns the separator. Without one, both words are the whole text. */
static char split(const char *text, const char *separators, char first[WORD_SIZE],
		  char second[WORD_SIZE])
{
	const size_t length = strcspn(text, separators);
	const char *rest = text[length] != '\0' ? text + length + 1 : text;

	trim(first, text, length);
	trim(second, rest, strlen(rest));
	return text[length];
}

/* Returns a decimal number up to `most`, or -1. */
static long read_decimal(const char *word, long most)
{
	char *end;
	const long number = strtol(word, &end, 10);

	return isdigit((unsigned char)word[0]) && *end == '\0' && number <= most ? number : -1;
}

struct ip_range value_ip_range(struct value value)
{
	char words[2][WORD_SIZE];
	const bool prefix = split(value.text, "-/", words[0], words[1]) == '/';
	const struct ip_address first = read_address(words[0]), last = read_address(words[1]);
	const long bits = ip_size(first.version) * CHAR_BIT, length = read_decimal(words[1], bits);
	unsigned __int128 further;

	if (first.version == 0 || (prefix ? length < 0 : last.version != first.version))
		refuse(value, "an address, a range such as 10.0.0.1-10.0.0.9, or a prefix such as "
			      "10.0.0.0/24");
	if (!prefix && range_number(&last) < range_number(&first))
		refuse(value, "a range with its lowest address first");
	further = prefix ? (UINT64_C(1) << RTE_MIN(bits - length, 32)) - 1
			 : range_number(&last) - range_number(&first);
	if (further >= MAX_RANGE)
		refuse(value, "up to 65536 addresses");
	if (prefix && (range_number(&first) & further) != 0)
		argp_error(
			value.state,
			"--%s %s could mean one address or a whole prefix: leave out the length, "
			"or clear the host bits",
			value.option, value.text);
	return (struct ip_range){first, further + 1};
}

struct port_range value_port_range(struct value value)
{
	char words[2][WORD_SIZE];
	long first, last;

	split(value.text, "-", words[0], words[1]);
	first = read_decimal(words[0], UINT16_MAX);
	last = read_decimal(words[1], UINT16_MAX);
	if (first < 0 || last < first)
		refuse(value, "a port up to 65535, or a rising range such as 1000-1999");
	return (struct port_range){first, last - first + 1};
}

void value_next_hop(struct value value, struct rte_ether_addr *mac, struct ip_address *ip)
{
	char word[WORD_SIZE];

	*mac = (struct rte_ether_addr){0};
	*ip = read_address(trim(word, value.text, strlen(value.text)));
	if (ip->version == 0 && rte_ether_unformat_addr(word, mac) != 0)
		refuse(value, "a MAC address or an IP address");
}
