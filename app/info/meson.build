qpmd_info = executable('qpmd-info', 'main.c', 'report.c',
  dependencies: qpmd, install: true, install_rpath: library_folder)
programs += [[qpmd_info, 'list ConnectX devices, and check them for qpmd']]
