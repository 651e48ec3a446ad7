# Code that the library, the driver and the programs each link a copy of.
arp_nd_source = files('arp_nd.c')
sysfs_source = files('sysfs.c')
common_headers = include_directories('..')
