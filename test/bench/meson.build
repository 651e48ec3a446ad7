shared_module('planted', 'planted.c', dependencies: [app_common, dpdk])
foreach name : ['metered', 'reprobed', 'spoiled', 'unwritten']
  shared_module(name, name + '.c', dependencies: dpdk)
endforeach
executable('test-ceiling', 'test_ceiling.c', '../../app/bench/ceiling.c',
  dependencies: [app_common, cmocka, cc.find_library('m')])
executable('test-figures', 'test_figures.c',
  dependencies: [app_common, cmocka, dpdk, cc.find_library('m')])
executable('bench-in-virtual-time', 'virtual_time.c', 'virtual_path.c', bench_live_timed,
  objects: qpmd_bench.extract_objects('ceiling.c', 'setup.c'),
  c_args: ['-DALLOW_EXPERIMENTAL_API', '-fno-strict-aliasing',
    '-include', meson.current_source_dir() / 'virtual_time.h'],
  dependencies: bench_live, link_with: pmd, export_dynamic: true)
