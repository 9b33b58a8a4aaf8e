project(
  'llm-sandbox-c',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

system = host_machine.system()
os_layer = {'linux': get_option('posix') ? 'posix' : 'linux', 'darwin': 'posix', 'windows': 'windows'}[system]
wheel = get_option('wheel')
# Where the helpers are, unless they are beside the library. On other systems they always are,
# so this is a path that nobody can make.
agent_dir = system == 'linux' ? get_option('prefix') / get_option('libexecdir') / 'llm-sandbox' : '/dev/null/NUL'
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wshadow',
  '-Wformat=2',
  '-Wno-missing-field-initializers',
  '-fstack-protector-strong',
  language: 'c',
)
if system == 'darwin'
  add_project_arguments('-include', 'os/macos/libc.h', language: 'c')
elif system == 'windows'
  add_project_arguments('-D_WIN32_WINNT=0x0A00', '-DNTDDI_VERSION=0x0A000006', '-include', 'os/windows/libc.h', language: 'c')
endif

includes = include_directories('include', 'src')
py = import('python').find_installation(pure: false)
# In a cross build, that one only runs scripts.
python_dep = (meson.is_cross_build() ? dependency('python3') : py.dependency()).as_system()
package_dir = py.get_install_dir() / 'llm_sandbox'
helper_dir = wheel ? package_dir : agent_dir
program_dir = wheel ? package_dir : get_option('bindir')

subdir('src/base')
subdir('src/os')
subdir('src/protocol')
subdir('src/layer')
subdir('src/cache')
shared_sources = base_sources + protocol_sources
programs = []

if system == 'linux'
  embed_script = files('scripts/embed.py')
  subdir('src/guest')
  subdir('src/agent')
  # Static, so that it runs in any container. That rules out ASan, but UBSan can trap without a runtime.
  static_c_args = get_option('b_sanitize') == 'none' ? [] : ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error']
  agent_exe = executable(
    'llm-sandbox-agent',
    shared_sources,
    protocol_linux_sources,
    layer_agent_sources,
    os_agent_sources,
    agent_sources,
    guest_sources,
    c_args: static_c_args,
    link_args: ['-static-pie', '-Wl,--gc-sections'],
    dependencies: dependency('libseccomp', version: '>=2.5', static: true),
    include_directories: includes,
    override_options: ['b_sanitize=none'],
    install: true,
    install_dir: helper_dir,
  )
  subdir('src/proxy')
  # Static too, so that a far machine needs nothing installed.
  proxy_exe = executable(
    'llm-sandbox-proxy',
    shared_sources,
    os_agent_sources,
    proxy_sources,
    c_args: static_c_args,
    link_args: ['-static-pie', '-Wl,--gc-sections', proxy_link_args],
    dependencies: proxy_deps,
    include_directories: includes,
    override_options: ['b_sanitize=none'],
    install: true,
    install_dir: helper_dir,
  )
  programs += [agent_exe, proxy_exe]
endif
if get_option('agent_only')
  subdir_done()
endif

library_deps = [dependency('jansson', version: '>=2.11'), dependency('libpcre2-8', version: '>=10.34'), os_deps]
subdir('src/lib')
subdir('src/frontend/common')
subdir('src/frontend/cli')

sbx_static = static_library(
  'llmsandbox-internal',
  shared_sources,
  base_json_sources,
  os_sources,
  layer_sources,
  cache_sources,
  library_sources,
  c_args: [
    '-DSBX_VERSION="@0@"'.format(meson.project_version()),
    '-DSBX_AGENT_DIR="@0@"'.format(agent_dir),
  ],
  dependencies: library_deps,
  include_directories: includes,
  pic: true,
)
sbx_static_dep = declare_dependency(
  link_with: sbx_static,
  dependencies: library_deps,
  include_directories: includes,
)

programs += executable(
  'llm-sandbox-cleaner',
  'src/cleaner/main.c',
  win_subsystem: 'windows', # so that no console is made for it
  link_with: sbx_static,
  dependencies: os_deps,
  include_directories: includes,
  install: true,
  install_dir: helper_dir,
)
programs += executable(
  'llm-sandbox',
  cli_sources,
  c_args: '-DSBX_AGENT_DIR="@0@"'.format(agent_dir),
  dependencies: sbx_static_dep,
  install: true,
  install_dir: program_dir,
)
if system == 'linux'
  subdir('src/frontend/server')
  # A program of its own, since loading GnuTLS would slow every `llm-sandbox run`.
  programs += executable(
    'llm-sandbox-serve',
    server_sources,
    dependencies: [sbx_static_dep, server_deps],
    install: true,
    install_dir: program_dir,
  )
  subdir('src/images')
  # So is this, so that only those who use an image load libarchive.
  programs += executable(
    'llm-sandbox-images',
    images_sources,
    dependencies: [sbx_static_dep, images_deps],
    install: true,
    install_dir: helper_dir,
  )
  programs += executable(
    'llm-sandbox-precompiler',
    precompiler_sources,
    dependencies: sbx_static_dep,
    install: true,
    install_dir: helper_dir,
  )
  subdir('src/archive')
  programs += executable(
    'llm-sandbox-archive',
    archive_sources,
    dependencies: [sbx_static_dep, archive_deps],
    install: true,
    install_dir: helper_dir,
  )
elif system == 'windows'
  subdir('src/windows_agent')
  # scripts/build-wheels packs every llm-sandbox*.exe.
  programs += executable(
    'llm-sandbox-agent-windows',
    windows_agent_sources,
    dependencies: sbx_static_dep,
    install: true,
    install_dir: helper_dir,
  )
endif

if system == 'linux' and not wheel
  exports = files('src/exports.map')
  sbx_library = shared_library(
    'llmsandbox',
    link_whole: sbx_static,
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'src/exports.map',
    link_depends: exports,
    dependencies: library_deps,
    version: '1.0.0',
    install: true,
  )
  install_headers('include/llm_sandbox.h')
  install_man('docs/llm-sandbox.1')
  import('pkgconfig').generate(
    name: 'llmsandbox',
    description: 'Run untrusted code in a private workspace',
    libraries: ['-L${libdir}', '-lllmsandbox'],
  )
  install_data('deploy/apparmor/llm-sandbox-agent', install_dir: get_option('datadir') / 'llm-sandbox/apparmor')
  subdir('tests/unit')
endif

if get_option('python')
  subdir('python')
endif
