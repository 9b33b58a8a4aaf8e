policy_sources = files('syscall_table.c', 'syscalls.c')
