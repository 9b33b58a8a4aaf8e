"""Settings of the backends that run on this machine: native, bubblewrap and nsjail."""
