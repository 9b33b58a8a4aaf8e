placement_sources = files(
  'archive.c',
  'backends.c',
  'client_run.c',
  'delivery.c',
  'engine.c',
  'image.c',
  'kubernetes.c',
  'local.c',
  'pod.c',
  'remote.c',
  'runtime_configs.c',
  'stream.c',
)
