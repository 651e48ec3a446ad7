# These read the TSC. The tests build them once more, on a clock of their own.
bench_live_timed = files('task.c', 'trial.c')
bench_live_needs = [app_common, qpmd, dependency('jansson'), cc.find_library('m')]
bench_live = declare_dependency(dependencies: bench_live_needs,
  sources: files('../../ipoib/forward/memif_unmap.c'),
  link_with: static_library('bench-live', bench_live_timed, arp_nd_source,
    'candidate.c', 'chart.c', 'claim.c', 'live.c', 'neighbour.c', 'netdev.c', 'output.c', 'plan.c',
    'ports.c', 'prediction.c', 'quiescence.c', 'results.c', 'search.c', 'signals.c', 'stream.c',
    'table.c', 'tune.c', 'tune_text.c', 'values.c',
    c_args: ['-DALLOW_EXPERIMENTAL_API', '-fno-strict-aliasing'],
    include_directories: dpdk_compat,
    dependencies: bench_live_needs))
