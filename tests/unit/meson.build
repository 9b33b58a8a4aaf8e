# `meson test` runs these; with -Db_sanitize=address,undefined they check memory too.
cmocka = dependency('cmocka', required: false, disabler: true)
unit_tests = {
  'api': [[], []],
  'filter': [files('../../src/agent/policy/filter.c'), dependency('libseccomp')],
  'wire': [[], []],
}
foreach name, extra : unit_tests
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    extra[0],
    dependencies: [cmocka, sbx_static_dep, extra[1]],
    build_by_default: false,
  )
  test(name, program, depends: agent_exe, timeout: 300)
endforeach
