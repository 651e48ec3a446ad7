# These only build the programs. test/run.sh runs them, through pytest.
test_support = declare_dependency(
  link_with: static_library('support',
    'support/alarm.c', 'support/check.c', 'support/failing.c', 'support/frame.c', 'support/heap.c',
    'support/imports.c', 'support/poison.c', 'support/pool.c', 'support/sim.c', 'support/watched.c',
    c_args: '-DALLOW_EXPERIMENTAL_API',
    dependencies: [cmocka, dpdk, dependency('jansson'), dependency('libpcap')]),
  compile_args: ['-DALLOW_EXPERIMENTAL_API', '-fno-strict-aliasing'],
  link_args: '-Wl,--export-dynamic-symbol=ibv_fork_init',
  include_directories: ['support', dpdk_compat], dependencies: [cmocka, dpdk])

executable('test-rings', 'unit/main.c', 'unit/test_rx_ring.c', 'unit/test_striding.c',
  'unit/test_tx_ring.c',
  link_with: libqpmd_parts, include_directories: lib_includes,
  dependencies: [test_support, verbs, threads])

# These two stand between parts of the library, through the linker.
executable('test-backend',
  'backend/firmware.c', 'backend/test_deadline.c', 'backend/test_firmware.c',
  'backend/test_limits.c', 'backend/test_mr_cache.c', 'backend/test_names.c',
  'backend/test_recovery.c',
  link_with: libqpmd_parts,
  link_args: ['-Wl,--wrap=getpagesize,--wrap=mlx5dv_devx_alloc_uar',
              '-Wl,--wrap=mlx5dv_devx_general_cmd,--wrap=mlx5dv_devx_obj_create'],
  include_directories: lib_includes, dependencies: [test_support, verbs, threads])

stage = declare_dependency(sources: 'subnet/stage.c', link_with: libqpmd_parts,
  link_args: ['-Wl,--wrap=command_register,--wrap=command_unregister,--wrap=control_sq_send',
              '-Wl,--wrap=nic_queue_create,--wrap=rte_delay_us_sleep,--wrap=ipoib_now',
              '-Wl,--wrap=underlay_open'],
  include_directories: [lib_includes, include_directories('subnet', 'support')],
  dependencies: [dpdk, verbs, threads])
executable('test-subnet', 'subnet/test_subnet.c', dependencies: [test_support, stage])

executable('test-api', 'api/device.c', 'api/test_qp.c', 'api/test_sequence.c', 'api/test_threads.c',
  'api/test_standby.c', 'api/test_segments.c', 'api/test_tunnels.c',
  dependencies: [test_support, qpmd, threads])

executable('test-ib',
  'ib/qps.c', 'ib/subnet.c', 'ib/test_gsi.c', 'ib/test_ipoib.c', 'ib/test_qp.c',
  dependencies: [test_support, qpmd, threads])

executable('test-ethdev',
  'ethdev/events.c', 'ethdev/main.c', 'ethdev/port.c', 'ethdev/test_buffers.c',
  'ethdev/test_death.c', 'ethdev/test_events.c', 'ethdev/test_failing.c', 'ethdev/test_faults.c',
  'ethdev/test_filter.c', 'ethdev/test_flow.c', 'ethdev/test_life.c', 'ethdev/test_memory.c',
  'ethdev/test_offloads.c', 'ethdev/test_rss.c', 'ethdev/test_sequence.c', 'ethdev/test_subnet.c',
  'ethdev/overlap.c', 'ethdev/reference.c', 'ethdev/test_flow_random.c',
  'ethdev/origins.c', 'ethdev/test_packet_memory.c', 'ethdev/test_pools.c',
  'ethdev/test_tuning.c', 'ethdev/test_phy.c', 'ethdev/test_layout.c',
  'ethdev/random_frame.c',
  'ethdev/rules.c', 'ethdev/test_flow_shared.c', 'ethdev/test_lro.c', 'ethdev/test_tunnels.c',
  'ethdev/test_tunnel_tso.c', 'ethdev/tunneled.c',
  c_args: dpdk_driver_args + sdk_args,
  dependencies: [test_support, threads])

executable('processes', 'e2e/processes.c', dependencies: qpmd, link_with: pmd)

shared_library('plugin', 'e2e/plugin.c', dependencies: [dpdk, threads])

# The tests build this as a user would. Named here, it is linted too.
executable('consumer', 'ship/consumer/port.c', dependencies: qpmd, link_with: pmd,
  build_by_default: false)

executable('test-sidecar',
  'ipoib/main.c', 'ipoib/rig.c', 'ipoib/test_claim.c', 'ipoib/test_fragments.c',
  'ipoib/test_gso.c', 'ipoib/test_router.c', 'ipoib/test_worker.c',
  dependencies: [test_support, ipoib_core,
    cc.find_library('rte_net_ring', dirs: dpdk.get_variable(pkgconfig: 'libdir'))])

if host_machine.cpu_family() == 'x86_64'
  shared_module('instruction-counter', 'ipoib/offload/counter.c')
  executable('backlog', 'ipoib/offload/backlog.c', dependencies: dpdk)
endif

# The second has net_memif inside the program, as a static DPDK does.
foreach linking, memif : {
  'shared': [],
  'static': ['-L' + dpdk.get_variable(pkgconfig: 'libdir'),
    '-Wl,--whole-archive,-l:librte_net_memif.a,--no-whole-archive'],
}
  executable('test-memif-' + linking, 'ipoib/memif_unmap.c',
    objects: qpmd_ipoib.extract_objects(ipoib_threads),
    link_args: [memif, '-Wl,--wrap=usleep',
      '-Wl,--wrap=rte_eth_dev_rx_intr_ctl_q,--wrap=rte_eth_dev_rx_intr_enable'],
    dependencies: [test_support, ipoib_core, threads, vdev_bus])
endforeach

if import('fs').exists('sim/meson.build')
  subdir('sim')
endif
subdir('bench')
subdir('fuzz')
