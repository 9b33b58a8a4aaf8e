# What the server's program shares with the command.
front_end_sources = files(
  'console.c',
  'drive.c',
  'flags.c',
  'interrupt.c',
  'json.c',
  'sandbox_flags.c',
  'spelling.c',
)

cli_sources = front_end_sources + files('copy.c', 'doctor.c', 'main.c', 'run.c')
