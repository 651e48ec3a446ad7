project('qpmd', 'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DQPMD_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wmissing-prototypes', '-Wformat=2', language: 'c')

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
verbs = [dependency('libibverbs'), dependency('libmlx5')]
threads = dependency('threads')

if get_option('sim').allowed()
  subdir('app/sim')
endif
