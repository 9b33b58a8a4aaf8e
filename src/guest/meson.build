# Whatever libc and interpreter load it supply its symbols, so it is built with no runtime at all.
template_extension = shared_module(
  'template',
  'template/finish.c',
  'template/image.c',
  'template/input.c',
  'template/module.c',
  'template/rehearsal.c',
  'template/script.c',
  'template/server.c',
  '../agent/boundary/capabilities.c',
  '../agent/boundary/lockdown.c',
  '../agent/system/packet.c',
  '../agent/system/process.c',
  name_prefix: '',
  c_args: ['-DPy_LIMITED_API=0x030a0000', '-U_FORTIFY_SOURCE', '-fno-stack-protector', '-g0'],
  link_args: ['-nostdlib', '-Wl,-z,now'],
  dependencies: python_dep,
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)

preloaded_libraries = []
foreach name : ['node_code_range', 'thread_stacks']
  preloaded_libraries += shared_module(
    name,
    name + '.c',
    name_prefix: '',
    c_args: ['-U_FORTIFY_SOURCE', '-fno-stack-protector', '-g0'],
    link_args: ['-nostdlib'],
    override_options: ['b_sanitize=none', 'b_coverage=false'],
  )
endforeach

subdir('memory')

guest_files = files(
  'image_environment.py',
  'install.R',
  'jvm.sh',
  'kernel.py',
  'kernel_calm.py',
  'kernel_cells.py',
  'kernel_descriptors.py',
  'kernel_display.py',
  'kernel_e2b.py',
  'kernel_figures.py',
  'kernel_fork.py',
  'kernel_generators.py',
  'kernel_ipython.py',
  'kernel_link.py',
  'kernel_loop.py',
  'kernel_mime.py',
  'kernel_open_files.py',
  'kernel_plain.py',
  'kernel_report.py',
  'kernel_seeds.py',
  'kernel_sites.py',
  'kernel_snapshot.py',
  'kernel_variables.py',
  'kernel_worker.py',
  'memory_image.py',
  'node_fetch.cjs',
  'node_resolve.mjs',
  'node_start.cjs',
  'pause.R',
  'pip_command.py',
  'plots.R',
  'plots.py',
  'plotting/sitecustomize.py',
  'ruby_start.rb',
  'sandbox_tools.py',
  'spare_pip/pip.py',
  'template/_sandbox_generators.py',
  'template/_sandbox_image.py',
  'template/_sandbox_preload.py',
  'template/sitecustomize.py',
)

guest_sources = custom_target(
  input: [guest_files, template_extension, preloaded_libraries, memory_programs],
  output: 'embedded.c',
  command: [py, embed_script, '@OUTPUT@', meson.current_source_dir(), '@INPUT@'],
)
