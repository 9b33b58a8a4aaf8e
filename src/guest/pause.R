# The user's profile, in an R that was started before its call: see src/agent/system/pausing.h.
Sys.unsetenv("R_PROFILE_USER")

.First <- function() {
  rm(.First, envir = globalenv())
  .First.sys()
  # R must hold its program open, and have read none of it.
  program <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  fds <- list.files("/proc/self/fd")
  fd <- fds[Sys.readlink(file.path("/proc/self/fd", fds)) %in% program]
  unread <- length(fd) == 1 && readLines(file.path("/proc/self/fdinfo", fd), 1) == "pos:\t0"
  if (!unread || any(file.exists(c(".Rprofile", "~/.Rprofile")))) quit("no")
  # Until the call, the session's files show nothing of this process.
  scratch <- tempdir()
  if (length(dir(scratch, all.files = TRUE, no.. = TRUE)) > 0) quit("no")
  unlink(scratch, recursive = TRUE)
  go <- file("/proc/self/fd/5", "rb", raw = TRUE)
  paused <- file("/proc/self/fd/4", "wb", raw = TRUE)
  writeBin(as.raw(1), paused)
  close(paused)
  if (length(readBin(go, "raw")) == 0) quit("no")
  close(go)
  dir.create(scratch, mode = "0700")
}
