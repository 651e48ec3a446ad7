shared_module('planted', 'planted.c', dependencies: [app_common, dpdk])
shared_module('spoiled', 'spoiled.c', dependencies: dpdk)
executable('test-figures', 'test_figures.c',
  dependencies: [app_common, cmocka, dpdk, cc.find_library('m')])
