py.extension_module(
  '_native',
  binding_sources,
  dependencies: [sbx_static_dep, python_dep],
  # Only the module's entry point is exported, not the library inside it.
  link_args: ['-Wl,--exclude-libs,ALL'],
  limited_api: '3.10',
  subdir: 'llm_sandbox',
  install: get_option('wheel'),
)

package_files = [
  '__init__.py',
  '__main__.py',
  '_async.py',
  '_keywords.pyi',
  '_language.py',
  '_native.pyi',
  '_options.py',
  '_record.py',
  '_relay.py',
  '_requests.py',
  '_results.py',
  '_tools.py',
  '_types.py',
  '_values.py',
  '_variables.py',
  'const.py',
  'core/__init__.py',
  'core/session_base.py',
  'data.py',
  'exceptions.py',
  'grading.py',
  'integrations/__init__.py',
  'integrations/_shared.py',
  'integrations/deepagents.py',
  'integrations/inspect_ai.py',
  'integrations/pydantic_ai.py',
  'integrations/ray.py',
  'interactive.py',
  'local/__init__.py',
  'local/config.py',
  'mcp_server/__init__.py',
  'mcp_server/_answers.py',
  'mcp_server/_code_tools.py',
  'mcp_server/_command_tools.py',
  'mcp_server/_file_tools.py',
  'mcp_server/_offer.py',
  'mcp_server/_sandboxes.py',
  'mcp_server/_settings.py',
  'mcp_server/_state_tools.py',
  'mcp_server/_text.py',
  'mcp_server/_toolset.py',
  'mcp_server/_workspace.py',
  'mcp_server/server.py',
  'network.py',
  'pool/__init__.py',
  'pool/base.py',
  'pool/exceptions.py',
  'ports.py',
  'process.py',
  'py.typed',
  'security/__init__.py',
  'security/package_validators.py',
  'security/seccomp.py',
  'session.py',
  'shell.py',
  'snapshot.py',
  'windows/__init__.py',
  'windows/config.py',
]

if get_option('wheel')
  py.install_sources(package_files, subdir: 'llm_sandbox', preserve_path: true, pure: false)
endif

# Links make this build directory an importable package that follows edits to the sources.
# An editable install finds the programs through them too.
entries = []
foreach file : package_files
  entry = meson.current_source_dir() / file.split('/')[0]
  if entry not in entries
    entries += entry
  endif
endforeach
custom_target(
  'package-links',
  command: [find_program('ln'), '-sfr', '-t', '@OUTDIR@', entries, programs],
  output: 'links.stamp',
  capture: true,
  build_by_default: true,
)
