# Only a DPDK that was built with -Denable_driver_sdk=true installs the headers for drivers.
sdk = get_option('dpdk_sdk')
if sdk == '' and not cc.has_header('ethdev_driver.h', dependencies: dpdk)
  sdk = meson.current_build_dir() / 'sdk'
  fetched = run_command(files('../../../scripts/dpdk-sdk.sh'), sdk,
    dpdk.get_variable(pkgconfig: 'prefix'), check: false)
  if fetched.returncode() != 0
    error('cannot get DPDK\'s driver headers: build DPDK with -Denable_driver_sdk=true, or name ' +
      'its source tree with -Ddpdk_sdk= (or, for the scripts, in QPMD_DPDK_SDK)\n' + fetched.stderr())
  endif
endif
sdk_args = []
foreach folder : sdk == '' ? [] : ['.', 'lib/ethdev', 'lib/eal/include', 'drivers/bus/pci',
                                   'drivers/bus/vdev']
  sdk_args += '-idirafter' + sdk / folder
endforeach
if not cc.has_header('ethdev_driver.h', args: sdk_args, dependencies: dpdk)
  error(f'DPDK\'s driver headers are not in @sdk@: give the absolute path of DPDK\'s source tree')
endif
# Another release's headers may well compile, and then put ethdev's fields in the wrong places.
fs = import('fs')
if sdk != '' and fs.is_file(sdk / 'VERSION')
  sdk_version = fs.read(sdk / 'VERSION').strip()
  if sdk_version.substring(0, 5) != dpdk.version().substring(0, 5)
    error('@0@ holds DPDK @1@, but DPDK @2@ is installed: give the source tree of that release'.format(
      sdk, sdk_version, dpdk.version()))
  endif
endif

pci_bus = cc.find_library('rte_bus_pci', dirs: dpdk.get_variable(pkgconfig: 'libdir'))
vdev_bus = cc.find_library('rte_bus_vdev', dirs: dpdk.get_variable(pkgconfig: 'libdir'))
pmd = shared_library('rte_net_qpmd',
  'claims.c', 'devargs.c', 'environment.c', 'filter.c', 'info.c', 'interrupts.c', 'log.c', 'pci.c',
  'phy.c', 'probe.c', 'queues.c', 'registry.c', 'rss.c', 'start.c', 'stats.c', 'tuning.c', 'vdev.c',
  'xstats.c',
  'flow/actions.c', 'flow/counter.c', 'flow/error.c', 'flow/fields.c', 'flow/flow.c',
  'flow/indirect.c', 'flow/items.c', 'flow/pattern.c', 'flow/rule_rss.c', 'flow/tags.c',
  c_args: dpdk_driver_args + sdk_args, include_directories: [common_headers, dpdk_compat],
  dependencies: [qpmd, pci_bus, vdev_bus],
  gnu_symbol_visibility: 'hidden',
  install: true, install_rpath: library_folder)

pmd_parts = static_library('rte_net_qpmd-parts',
  objects: pmd.extract_all_objects(recursive: false), build_by_default: false)
