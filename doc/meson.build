# A manual page is its program's --help, so the program must be able to run here.
help2man = find_program('help2man', required: get_option('man').require(not meson.is_cross_build()))
help_env = environment({'ARGP_HELP_FMT': 'rmargin=1000'})
help_env.prepend('LD_LIBRARY_PATH', dpdk.get_variable(pkgconfig: 'libdir'))
foreach entry : help2man.found() ? programs : []
  # help2man hands this to a shell, so it must not hold the name of the user's folder.
  program = entry[0].full_path().replace(meson.global_build_root() + '/', '')
  custom_target(output: entry[0].name() + '.1', capture: true,
    command: [help2man, '--no-info', '--locale=C.UTF-8', '--source=qpmd ' + meson.project_version(),
              '--name', entry[1], '--include', files('see-also.h2m'), program],
    depends: entry[0], env: help_env,
    install: true, install_dir: get_option('mandir') / 'man1')
endforeach
