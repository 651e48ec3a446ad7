# A project that has qpmd as subprojects/qpmd.
project('consumer', 'c')

foreach kind, static : {'shared': false, 'static': true}
  driver = dependency('net_qpmd', fallback: 'qpmd', static: static)
  executable(kind, 'port.c', dependencies: [driver, dependency('libdpdk')])
endforeach
