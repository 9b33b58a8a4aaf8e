/* What a process that is confined as a payload does for a write that follows links. */
#include "agent/system/store.h"

#include "os/fd.h"
#include "os/tree.h"

#include <signal.h>

enum {
	CHUNK_BYTES = 64 << 10
};

int store_stdin(const char *path)
{
	/* O_NONBLOCK keeps a FIFO from hanging us. */
	const int how = O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY;
	const char *name;
	char chunk[CHUNK_BYTES];
	long got;

	signal(SIGXFSZ, SIG_IGN);
	AUTO_CLOSE int parent = tree_open_parent(&name, AT_FDCWD, path, TREE_CREATE | TREE_FOLLOW);
	AUTO_CLOSE int fd = parent < 0 ? -1 : openat(parent, name, how, 0666);
	if (fd < 0)
		return errno;
	if (fd_file_size(fd) < 0)
		return ENXIO;
	while ((got = fd_read(STDIN_FILENO, chunk, sizeof(chunk))) > 0)
		if (fd_write_all(fd, chunk, (size_t)got) < 0)
			return errno;
	return got < 0 ? errno : 0;
}
