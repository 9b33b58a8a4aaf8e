# Loaded before a Ruby program. Its output streams, and survives a timeout, only if unbuffered.
$stdout.sync = true
$LOAD_PATH << Dir.pwd

# It was started before its call: see src/agent/system/pausing.h. Ruby has looked at the first byte
# of its program. A version that has parsed it already holds no such file.
if ENV.delete("LLM_SANDBOX_PAUSE")
  program = ObjectSpace.each_object(File).find { |file| !file.closed? && file.path == $0 }
  exit!(1) unless program && program.pos.zero?
  IO.open(4, "w") { |paused| paused.syswrite(".") }
  exit!(1) if IO.open(5, "r", &:read).empty?
  program.rewind
end
