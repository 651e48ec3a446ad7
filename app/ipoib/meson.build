ipoib_args = ['-DALLOW_EXPERIMENTAL_API', '-fno-strict-aliasing']

# cli/ uses control/, which uses forward/.
# The forwarding loop and the claims, which qpmd-bench and the tests use too.
ipoib_core = declare_dependency(
  link_with: static_library('ipoib-core',
    'address.c', 'error.c', 'control/claim.c', 'control/devargs.c', 'control/flow_rules.c',
    'control/words.c',
    'forward/datagram.c', 'forward/fast_path.c', 'forward/fragment_filter.c', 'forward/gso.c',
    'forward/icmp.c', 'forward/ip_headers.c', 'forward/neighbours.c', 'forward/offload.c',
    'forward/slow_path.c', 'forward/worker.c', arp_nd_source,
    c_args: ipoib_args, include_directories: ['..', common_headers], dependencies: qpmd),
  include_directories: ['..', common_headers], dependencies: qpmd)

# Not in the library, since a program that links them has its munmap() replaced.
ipoib_threads = files('forward/memif_unmap.c', 'forward/threads.c')

qpmd_ipoib = executable('qpmd-ipoib',
  'cli/advice.c', 'cli/check.c', 'cli/client.c', 'cli/main.c', 'cli/prometheus.c',
  'control/af_packet.c', 'control/container.c', 'control/control_socket.c', 'control/credential.c',
  'control/eal.c', 'control/health.c', 'control/installed.c', 'control/interface.c',
  'control/kernel_ports.c', 'control/netns.c', 'control/nftables.c', 'control/notify.c',
  'control/ports.c', 'control/proxy.c', 'control/requests.c', 'control/rtnetlink.c',
  'control/run.c', 'control/settings.c', 'control/settings_file.c', 'control/stats.c',
  'control/tap.c',
  'forward/fragment_reader.c', 'forward/packet_queue.c', 'forward/packet_socket.c', ipoib_threads,
  c_args: ipoib_args + dpdk_driver_args + sdk_args, include_directories: dpdk_compat,
  dependencies: [ipoib_core, qpmd, threads, vdev_bus, dependency('jansson'), dependency('libmnl'),
    cc.find_library('m')],
  link_with: pmd,
  install: true, install_rpath: library_folder)
programs += [[qpmd_ipoib, 'move chosen IPoIB traffic from the kernel to a DPDK port']]

configure_file(input: 'qpmd-ipoib@.service.in', output: 'qpmd-ipoib@.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
install_data('ipoib.conf', 'kubernetes/Containerfile', 'kubernetes/pod.yaml',
  install_dir: get_option('datadir') / 'qpmd')
