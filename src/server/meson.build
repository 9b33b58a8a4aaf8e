server_sources = files()
server_deps = [dependency('libmicrohttpd')]
