# SPDX-License-Identifier: BSD-3-Clause

fs = import('fs')
ifc = run_command('find-ifc.sh', check: true).stdout().strip()
if not fs.exists(ifc / 'mlx5_ifc.h')
  error('qpmd-sim needs the mlx5_ifc.h of Linux 6.1 or later: run scripts/setup.sh build, or use -Dsim=disabled')
endif

layouts_h = custom_target(
  input: [ifc / 'mlx5_ifc.h', ifc / 'mlx5_ifc_fpga.h', 'model/ifc.h', 'model/descriptors.h'],
  output: 'layouts.h',
  command: [find_program('model/layouts.py'), '@OUTPUT@', '@INPUT@'])

sim_headers = declare_dependency(
  compile_args: ['-isystem', ifc],
  include_directories: '.',
  sources: layouts_h,
  dependencies: dependency('glib-2.0', version: '>= 2.74', include_type: 'system'))

sim_model_sources = files(
  'model/command.c', 'model/cq.c', 'model/eq.c', 'model/flow.c', 'model/hca.c', 'model/match.c',
  'model/memory.c', 'model/nic.c', 'model/object.c', 'model/packet.c', 'model/port.c',
  'model/profile.c', 'model/receive.c', 'model/rq.c', 'model/rss.c', 'model/send.c', 'model/sq.c',
  'model/steer.c', 'model/mailbox.c', 'model/pci.c', 'model/pcie.c', 'model/rdma.c',
  'model/datagram.c', 'model/infiniband.c', 'model/qp.c', 'model/stride.c', 'model/umr.c',
  'model/wq.c', 'model/counters.c', 'model/phy.c', 'model/function.c', 'model/tunnel.c',
  'model/lro.c', 'model/record.c')

# The shim is loaded into programs that have no sanitizer's runtime, such as the shell.
plain = ['b_sanitize=none', 'b_coverage=false', 'optimization=2']

sim_core = static_library('qpmd-sim-core',
  sim_model_sources, 'rig/generate.c', 'rig/message.c', 'rig/rig.c', 'rig/wire.c',
  dependencies: sim_headers,
  gnu_symbol_visibility: 'hidden',
  override_options: plain,
  pic: true)

companion_dir = get_option('libdir') / 'qpmd'
sim_shim = shared_module('qpmd-sim-verbs',
  'verbs/call.c', 'verbs/context.c', 'verbs/device.c', 'verbs/devx.c', 'verbs/engine.c',
  'verbs/event.c', 'verbs/flow.c', 'verbs/hooks.c', 'verbs/memory.c', 'verbs/netdev.c',
  'verbs/object.c', 'verbs/qp.c', 'verbs/queues.c', 'verbs/steering.c', 'verbs/trap.c', 'verbs/ud.c',
  'verbs/ethtool.c', 'verbs/addresses.c',
  dependencies: [sim_headers, threads],
  link_with: sim_core,
  link_args: '-Wl,--no-undefined',
  gnu_symbol_visibility: 'hidden',
  override_options: plain,
  install: true,
  install_dir: companion_dir)

foreach script : ['guest-init.sh', 'guest-prepare.sh']
  configure_file(input: 'vm' / script, output: script, copy: true, install_dir: companion_dir)
endforeach

prefix = get_option('prefix')
companions_from_bindir = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', prefix / get_option('bindir'), prefix / companion_dir, check: true).stdout().strip()

qpmd_sim = executable('qpmd-sim',
  'launcher/control.c', 'launcher/ctl.c', 'launcher/fault.c', 'launcher/folder.c',
  'launcher/main.c', 'launcher/options.c', 'launcher/ports.c', 'launcher/process.c',
  'launcher/report.c', 'launcher/verbs.c',
  'vm/agent.c', 'vm/channel.c', 'vm/console.c', 'vm/iommu.c', 'vm/machine.c',
  'vm/proxy.c', 'vm/qemu.c', 'vm/ibsim.c', 'vm/subnet.c',
  c_args: '-DCOMPANIONS_FROM_BINDIR="@0@"'.format(companions_from_bindir),
  dependencies: [sim_headers, dependency('jansson'), dependency('libpcap', include_type: 'system')],
  link_with: sim_core,
  override_options: plain,
  install: true)
programs += [[qpmd_sim, 'run a command beside a software ConnectX']]
