# Loaded before a Ruby program. Its output streams, and survives a timeout, only if unbuffered.
$stdout.sync = true
$LOAD_PATH << Dir.pwd
