sources = files(
  'base/error.c',
  'base/lcore.c',

  'backend/caps.c',
  'backend/command.c',
  'backend/counters.c',
  'backend/match.c',
  'backend/mr.c',
  'backend/names.c',
  'backend/nic.c',
  'backend/queue.c',
  'backend/rule.c',
  'backend/devx/queue.c',
  'backend/devx/rqt.c',
  'backend/devx/rss.c',
  'backend/devx/table.c',
  'backend/kernel/devx_rules.c',
  'backend/kernel/ethtool.c',
  'backend/kernel/kernel.c',
  'backend/kernel/matcher.c',
  'backend/kernel/netdev.c',
  'backend/kernel/verbs_queue.c',
  'backend/kernel/verbs_rules.c',
  'backend/vfio/addresses.c',
  'backend/vfio/counters.c',
  'backend/vfio/deadline.c',
  'backend/vfio/group.c',
  'backend/vfio/interrupt.c',
  'backend/vfio/modes.c',
  'backend/vfio/module.c',
  'backend/vfio/port.c',
  'backend/vfio/vfio.c',

  'core/attach.c',
  'core/counters.c',
  'core/device.c',
  'core/ethernet.c',
  'core/filter.c',
  'core/flow.c',
  'core/flow_counter.c',
  'core/flow_replace.c',
  'core/health.c',
  'core/link.c',
  'core/match.c',
  'core/memory.c',
  'core/mr_cache.c',
  'core/phy.c',
  'core/pool_layout.c',
  'core/port.c',
  'core/qp.c',
  'core/queue.c',
  'core/remote.c',
  'core/rss.c',
  'core/rxq.c',
  'core/rxq_status.c',
  'core/soft_rss.c',
  'core/split.c',
  'core/striding.c',
  'core/txq.c',

  'datapath/bursts.c',
  'datapath/mr_table.c',
  'datapath/rx/buffers.c',
  'datapath/rx/errors.c',
  'datapath/rx/fcs.c',
  'datapath/rx/lro.c',
  'datapath/rx/offloads.c',
  'datapath/rx/soft_rss.c',
  'datapath/rx/split.c',
  'datapath/rx/striding.c',
  'datapath/tx/copy.c',
  'datapath/tx/ring.c',

  'ipoib/api.c',
  'ipoib/claim_text.c',
  'ipoib/claims.c',
  'ipoib/groups.c',
  'ipoib/ipoib.c',
  'ipoib/link.c',
  'ipoib/neighbours.c',
  'ipoib/netdev.c',
  'ipoib/netlink.c',
  'ipoib/paths.c',
  'ipoib/qp.c',
  'ipoib/resolver.c',
  'ipoib/rx_probe.c',
  'ipoib/wakeup.c',
  'ipoib/backend/control_sq.c',
  'ipoib/backend/devx_qp.c',
  'ipoib/backend/kernel.c',
  'ipoib/backend/kernel_rules.c',
  'ipoib/backend/underlay.c',
  'ipoib/backend/vfio.c',
  'ipoib/datapath/routes.c',
  'ipoib/datapath/rx.c',
  'ipoib/datapath/shared.c',
  'ipoib/datapath/tx.c',
  'ipoib/mad/gsi.c',
  'ipoib/mad/qp1.c',
  'ipoib/mad/sa.c',
  'ipoib/mad/umad.c',
)

lib_args = dpdk_driver_args + ['-include', meson.current_source_dir() / 'base/lcore.h',
                               '-fno-semantic-interposition', '-fno-strict-aliasing']
if host_machine.cpu_family() == 'x86_64'
  lib_args += '-DRTE_FORCE_INTRINSICS' # or byte swaps are assembly, which nothing merges or hoists
endif
lib_includes = [public_headers, common_headers, dpdk_compat, include_directories('.')]

# One source, built for each number of 16-byte vector lanes.
burst_sources = files('datapath/rx/ethernet.c', 'datapath/tx/ethernet.c',
  'ipoib/datapath/rx_burst.c', 'ipoib/datapath/tx_burst.c')
instruction_sets = {'0': [], '1': []}
if host_machine.cpu_family() == 'x86_64'
  # From GCC 16 on, -mmove-max covers stores too.
  wide_stores = cc.version().version_compare('< 16') ? '-mstore-max=256' : []
  instruction_sets += {'2': ['-mavx2', '-mbmi', '-mbmi2', '-mmovbe', '-mtune=skylake',
    cc.get_supported_arguments('-mmove-max=256', wide_stores, '-mno-stv')]}
endif
# Their loops are short and unrolled by hand: peeling them, or calling memcpy, only adds to a burst.
burst_options = get_option('optimization') == '3' ? ['optimization=2'] : []
no_loop_calls = cc.get_supported_arguments('-fno-tree-loop-distribute-patterns')
# Or a change to one function moves the branches of all the others within their cache lines.
aligned = '-falign-functions=64'
bursts = []
foreach lanes, flags : instruction_sets
  bursts += static_library('bursts' + lanes, burst_sources,
    c_args: lib_args + flags + ['-DLANES=' + lanes, '-fno-tree-vectorize', aligned] + no_loop_calls,
    override_options: burst_options,
    include_directories: lib_includes, dependencies: dpdk)
endforeach

libqpmd = shared_library('qpmd', sources, arp_nd_source, sysfs_source,
  c_args: lib_args, include_directories: lib_includes,
  dependencies: [dpdk, verbs, threads], link_whole: bursts,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'qpmd.map',
  link_depends: 'qpmd.map',
  version: '1.0.0', install: true)

qpmd = declare_dependency(link_with: libqpmd, include_directories: public_headers,
  dependencies: dpdk)

libqpmd_parts = static_library('qpmd-parts',
  objects: libqpmd.extract_all_objects(recursive: false), link_whole: bursts, build_by_default: false)
