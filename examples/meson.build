foreach name : ['gsi', 'loopback', 'overlay', 'raw_packet', 'reflect']
  executable('qpmd-' + name.replace('_', '-'), name + '.c', dependencies: qpmd)
endforeach
