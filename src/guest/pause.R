# The user's profile, in an R that was started before its call: see src/agent/system/pausing.h.
# Its tempdir() is not yet among the session's files, where it would stay if no call came.
local({
  own <- Sys.getenv("LLM_SANDBOX_TMPDIR", NA)
  if (is.na(own)) Sys.unsetenv("TMPDIR") else Sys.setenv(TMPDIR = own)
})
Sys.unsetenv(c("R_PROFILE_USER", "LLM_SANDBOX_TMPDIR"))

.First <- function() {
  rm(.First, envir = globalenv())
  .First.sys()
  # R must hold its program open, and have read none of it.
  program <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  fds <- list.files("/proc/self/fd")
  fd <- fds[Sys.readlink(file.path("/proc/self/fd", fds)) %in% program]
  unread <- length(fd) == 1 && readLines(file.path("/proc/self/fdinfo", fd), 1) == "pos:\t0"
  if (!unread || any(file.exists(c(".Rprofile", "~/.Rprofile")))) quit("no")
  if (length(dir(tempdir(), all.files = TRUE, no.. = TRUE)) > 0) quit("no")
  unlink(tempdir(), recursive = TRUE)
  go <- file("/proc/self/fd/5", "rb", raw = TRUE)
  paused <- file("/proc/self/fd/4", "wb", raw = TRUE)
  writeBin(as.raw(1), paused)
  close(paused)
  if (length(readBin(go, "raw")) == 0) quit("no")
  close(go)
  tempdir(check = TRUE)
}
