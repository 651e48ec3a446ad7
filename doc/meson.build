# A manual page is its program's --help, so the program must be able to run here.
help2man = find_program('help2man', required: get_option('man').require(not meson.is_cross_build()))
foreach entry : help2man.found() ? programs : []
  custom_target(output: entry[0].name() + '.1', capture: true,
    command: [help2man, '--no-info', '--locale=C.UTF-8', '--source=qpmd ' + meson.project_version(),
              '--name', entry[1], '--include', files('see-also.h2m'), entry[0]],
    env: {'ARGP_HELP_FMT': 'rmargin=1000'},
    install: true, install_dir: get_option('mandir') / 'man1')
endforeach
