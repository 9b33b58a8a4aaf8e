base_sources = files(
  'arena.c',
  'buffer.c',
  'error.c',
  'fd.c',
  'path.c',
  'quantity.c',
  'spawn.c',
  'tree.c',
)

# The agent has no use for Jansson.
base_json_sources = files('json.c')
