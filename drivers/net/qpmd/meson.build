sdk_args = []
if get_option('dpdk_sdk') != ''
  sdk_args = ['-isystem', get_option('dpdk_sdk')]
elif not cc.has_header('ethdev_driver.h', dependencies: dpdk)
  sdk = meson.current_build_dir() / 'sdk'
  fetched = run_command(files('../../../scripts/dpdk-sdk.sh'), sdk, check: false)
  if fetched.returncode() != 0
    error('cannot get DPDK\'s driver headers; name their folder with -Ddpdk_sdk=\n' + fetched.stderr())
  endif
  sdk_args = ['-isystem', sdk]
endif

pmd = shared_library('rte_net_qpmd',
  'claims.c', 'devargs.c', 'filter.c', 'flow.c', 'flow_actions.c', 'flow_pattern.c', 'info.c',
  'interrupts.c', 'port.c', 'probe.c', 'queues.c', 'rss.c', 'stats.c',
  c_args: dpdk_driver_args + sdk_args, include_directories: dpdk_compat,
  dependencies: [qpmd, cc.find_library('rte_bus_vdev', dirs: dpdk.get_variable(pkgconfig: 'libdir'))],
  gnu_symbol_visibility: 'hidden',
  install: true, install_rpath: library_folder)
