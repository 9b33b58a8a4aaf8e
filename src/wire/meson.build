wire_sources = files(
  'channel.c',
  'codec.c',
  'messages.c',
  'receiver.c',
  'sender.c',
)
