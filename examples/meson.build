executable('qpmd-reflect', 'reflect.c', dependencies: qpmd)
