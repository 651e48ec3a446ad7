"""Compares what qpmd sends to the NIC, as `qpmd-sim --record` shows it, with what others send."""

import collections
import functools
import itertools
import re
import typing

from harness import ROOT

STOCK = ROOT / "test/sim/stock-forms.txt"


class Allowance(typing.NamedTuple):
    """A term that only qpmd uses, alone or in some pair. It stands on an ASSUMED: comment."""

    check: str  # the self-test's, by which doc/hardware.md lists the assumption
    run: str  # one in runs.md that needs it, so that it cannot outlive the need
    operations: str
    term: str

    def covers(self, operation, *terms):
        return re.fullmatch(self.operations, operation) and self.term in terms


ALLOWANCES = [
    Allowance("table-levels", "cx5", "CREATE_FLOW_TABLE", "flow_table_context.level=more"),
    Allowance("new-key", "cx5", "MODIFY_TIR", "ctx.rx_hash_symmetric=0"),
    Allowance("shared-group", "backend", "SET_FLOW_TABLE_ENTRY",
              "flow_context.destination_list_size=more"),
    Allowance("first-error", "ipoib-sanitized", "(SQ|QP)_WQE:0x[ae]", "completion_mode=0x1"),
    *(Allowance("gsi-qps", "ib-vfio", "CREATE_QP", term) for term in (
        "wq_umem_valid=0x1", "wq_umem_id", "qpc.dbr_umem_valid=0x1", "qpc.dbr_umem_id",
        "qpc.xrcd=0", "qpc.srqn_rmpn_xrqn=0")),
    Allowance("gsi-qps", "ib-vfio", "RST2INIT_QP", "qpc.counter_set_id=0"),
    *(Allowance("umem-key", "vfio-cx7", "CREATE_MKEY", term)
      for term in ("mkey_umem_valid=0x1", "mkey_umem_id")),
]


def any_of(names):
    """Matches a field by the end of its name."""
    return functools.cache(re.compile(rf"(^|\.)({'|'.join(names.split())})$").search)


# A field is compared by its exact value, unless it is named here.
# The sender, and what the host or the subnet dictates.
is_ignored = any_of("""
    kernel uid log_page_size log_wq_pg_sz qpc.page_offset
    av.(rate|sl|hop_limit|traffic_class|flow_label)""")
# The number of an object, or a mask that others depend on: it is either set or not.
is_reference = any_of(r"""
    pd uar_page c_eqn_or_apu_element cqn(_snd|_rcv)? [rs]qn rqtn ti[rs]n qpn eq_number uar tis_num_0
    inline_rqn indirect_table transport_domain qpc.counter_set_id \w*umem_id table_id group_id
    table_miss_id destination_id flow_counter_id underlay_qpn mkey_index xrcd srqn\w*
    match_criteria.outer_headers.ip_protocol matches_l3_type""")
# The user's data, or an address. Only its use counts, since zero is a value too.
is_data = any_of(r"""
    match_(value|criteria)\..* flow_tag rx_hash_toeplitz_key \w*flow_index table_index pkey_index
    q_key multicast_gid mac_addr\w* dbr_addr page_offset \w+_umem_offset num_of_mtt user_index intr
    counter_set_id input_num_entries sw_owner_id capability admin_mtu nic_vport_context.mtu mss
    swp_\w+_offset lro_max_ip_payload_size lro_timeout_period_usecs
    allowed_list_size input_qpn cq_period cq_max_count num_of_counters start_addr len mkey_7_0
    translations_octword\w* db_record_addr_[hl] av.(qkey|dlid|dgid)
    register.(device_address|size|\w*proto_admin|prio_tc|page_number)""")
# A size: it must lie between the least and the greatest of the others'.
is_size = any_of(r"""
    log_(cq|eq|sq|rq)_size log_wq_(sz|stride) log_wqe_stride_size log_size level
    rqt_(max|actual)_size destination_list_size ds inline_size pointers inline_segments""")
# These are not compared in pairs with other fields. Nor is data with other data.
stands_alone = any_of(r"""
    match_value\..* match_criteria.(inner|misc).* match_criteria_enable \w*flow_index page_offset
    \w*umem_(id|valid) self_lb_block log_wqe_num_of_strides wraps \w+_after_\w+""")
# These select the operation, so that only forms which agree in them are compared.
SELECTORS = "opcode", "register_id"
# If Linux or libmlx5 makes a memory key, the caller chooses only these. They are MKEY_FLAGS.
is_key_flag = any_of(r"uid a r[rw] l[rw] relaxed_ordering_\w+")
# A rule on IP headers needs one of these, and the card's capabilities decide which.
is_l3_type = any_of("match_criteria.outer_headers.(ethertype|ip_version)")


def parse(line):
    """The name of the operation, and its fields. One that is merely set has an empty value."""
    name, *words = line.split()
    return name, {field: value for field, _, value in (word.partition("=") for word in words)}


def form_of(name, fields):
    """Reduces a line of a record to what is compared."""
    operation = name + "".join(f":{fields[field]}" for field in SELECTORS if field in fields)
    compared = [field for field in fields if field not in SELECTORS and not is_ignored(field)]
    words = [field if is_reference(field) or is_data(field) else f"{field}={fields[field]}"
             for field in compared]
    return " ".join([operation, *words, *["matches_l3_type"] * any(map(is_l3_type, fields))])


def is_only_data(field):
    return is_data(field) and not is_reference(field)


def size_in(form, field):
    return int(form.get(field, "0"), 0)


class Known:
    """The forms of one operation. A term is a field that is set, or a field with its value."""

    def __init__(self, forms):
        self.fields = {field for form in forms for field in form}
        self.users = collections.defaultdict(int)  # of each term, with a bit for each form
        for index, form in enumerate(forms):
            for _, term in self.terms(form):
                self.users[term] |= 1 << index
        self.ranges = {field: (min(sizes), max(sizes)) for field in filter(is_size, self.fields)
                       for sizes in [[size_in(form, field) for form in forms]]}

    def terms(self, form):
        for field in sorted(self.fields | set(form)):
            if not is_size(field) and (field in form or not is_only_data(field)):
                yield field, field if form.get(field) == "" else f"{field}={form.get(field, 0)}"

    def differences(self, form):
        for field in filter(is_size, self.fields | set(form)):
            least, most = self.ranges.get(field, (0, 0))
            if not least <= size_in(form, field) <= most:
                yield (f"{field}={'less' if size_in(form, field) < least else 'more'}",)
        terms = list(self.terms(form))
        yield from ((term,) for _, term in terms if not self.users[term])
        combined = [(is_only_data(field), term) for field, term in terms
                    if self.users[term] and not stands_alone(field)]
        for (data, term), (other_data, other) in itertools.combinations(combined, 2):
            if not (data and other_data) and not self.users[term] & self.users[other]:
                yield term, other


def known_in(forms):
    by_operation = collections.defaultdict(list)
    for operation, fields in map(parse, forms):
        by_operation[operation].append(fields)
    return {operation: Known(fields) for operation, fields in by_operation.items()}


def differences(forms, known):
    """Each is an operation, followed by one term or two if the operation itself is known."""
    found = set()
    for operation, fields in map(parse, forms):
        found |= ({(operation, *terms) for terms in known[operation].differences(fields)}
                  if operation in known else {(operation,)})
    return found


def lines_of(text):
    for line in set(text.splitlines()):
        nic, rest = line.split(" ", 1)
        name, fields = parse(rest)
        yield nic, name, fields
        if name == "CREATE_MKEY":
            yield nic, "MKEY_FLAGS", {field: fields[field] for field in filter(is_key_flag, fields)}


def sent_by_qpmd(text, attach):
    """Beside a guest's kernel, commands and doorbells may be Linux's. The shim shows qpmd's."""
    def is_qpmds(nic, name, fields):
        if name == "CREATE_MKEY":
            return "mkey_umem_valid" in fields
        if attach == "verbs" or (attach, nic) == ("vfio", "mlx5_0"):
            return True
        if name.endswith("_WQE"):
            return "kernel" not in fields
        return name == "MKEY_FLAGS" and "uid" in fields

    return {form_of(name, fields) for nic, name, fields in lines_of(text)
            if is_qpmds(nic, name, fields)}


def extremes(forms):
    """Of the forms that differ only in sizes, those with the least and the greatest of each."""
    alike = collections.defaultdict(list)
    for form in sorted(forms):
        operation, fields = parse(form)
        rest = [(field, "" if is_size(field) else value) for field, value in fields.items()]
        alike[operation, *rest].append((form, fields))
    return {pick(group, key=lambda each: size_in(each[1], field))[0]
            for group in alike.values() for pick in (min, max)
            for field in [*filter(is_size, group[0][1])] or [""]}


def store(forms):
    forms = extremes(forms)
    STOCK.write_text("\n".join(["# Written by stock_forms.py. Do not edit.", *sorted(forms), ""]))


def stored():
    return STOCK.read_text().splitlines()[1:]


@functools.cache
def known_to_stock():
    return known_in(stored())


def verdict(forms):
    """The differences from the stock drivers that nothing allows, and the allowances in use."""
    found = differences(forms, known_to_stock())
    return (sorted(" ".join(difference) for difference in found
                   if not any(allowance.covers(*difference) for allowance in ALLOWANCES)),
            {allowance for allowance in ALLOWANCES for difference in found
             if allowance.covers(*difference)})
