executable('qpmd-info', 'main.c', 'report.c',
  dependencies: qpmd, install: true, install_rpath: library_folder)
