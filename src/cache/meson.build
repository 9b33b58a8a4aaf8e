cache_sources = files(system == 'linux' ? 'find.c' : 'absent.c')
precompiler_sources = files('main.c', 'store.c')
