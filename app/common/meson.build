app_common = declare_dependency(
  link_with: static_library('app-common', 'card.c', 'host.c', sysfs_source,
    include_directories: common_headers, dependencies: dpdk),
  include_directories: ['..', common_headers])
