/* Writing a file as any program would: through links, in place, and with its own rights. */
#pragma once

/* Copies stdin to a regular file, making its parents. Returns 0 or an errno, as an exit code. */
int store_stdin(const char *path);
