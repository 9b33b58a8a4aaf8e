/* What a process that is confined as a payload does for a write that follows links. */
#include "agent/system/store.h"

#include "os/fd.h"
#include "os/tree.h"

#include <signal.h>
#include <sys/stat.h>

enum {
	CHUNK_BYTES = 64 << 10
};

/*
 * This process has not executed anything, so a link to /proc/self/exe leads to our program on the
 * host. Landlock may be absent, and Linux 6.11 lets a running program be written.
 */
static bool is_own_program(const struct stat *file)
{
	struct stat own;

	return stat("/proc/self/exe", &own) == 0 && own.st_dev == file->st_dev &&
	       own.st_ino == file->st_ino;
}

int store_stdin(const char *path)
{
	/* O_NONBLOCK keeps a FIFO from hanging us. */
	const int how = O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY;
	const char *name;
	char chunk[CHUNK_BYTES];
	struct stat file;
	long got;

	signal(SIGXFSZ, SIG_IGN);
	AUTO_CLOSE int parent = tree_open_parent(&name, AT_FDCWD, path, TREE_CREATE | TREE_FOLLOW);
	AUTO_CLOSE int fd = parent < 0 ? -1 : openat(parent, name, how, 0666);
	if (fd < 0 || fstat(fd, &file) < 0)
		return errno;
	if (!S_ISREG(file.st_mode) || is_own_program(&file))
		return ENXIO;
	if (ftruncate(fd, 0) < 0)
		return errno;
	while ((got = fd_read(STDIN_FILENO, chunk, sizeof(chunk))) > 0)
		if (fd_write_all(fd, chunk, (size_t)got) < 0)
			return errno;
	return got < 0 ? errno : 0;
}
