shared_module('planted', 'planted.c', dependencies: [app_common, dpdk])
executable('test-figures', 'test_figures.c',
  dependencies: [app_common, cmocka, dpdk, cc.find_library('m')])
