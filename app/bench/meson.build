# The driver registers itself when it is loaded, so the linker must keep it.
executable('qpmd-bench',
  'cases.c', 'compare.c', 'control.c', 'main.c', 'port.c', 'report.c', 'runner.c', 'traffic.c', 'worker.c',
  c_args: '-DALLOW_EXPERIMENTAL_API',
  dependencies: [qpmd, dependency('jansson'), cc.find_library('m')],
  link_with: pmd, override_options: 'b_asneeded=false',
  install: true, install_rpath: library_folder)
