/* In place of serving as a template: writing the paused interpreter as a memory image. */
#include "guest/template/template.h"

#include <dlfcn.h>
#include <sys/wait.h>

#define INDEX_PATH "/proc/self/fd/6"
#define PAGES_PATH "/proc/self/fd/7"
#define NO_PATH "-"

_Static_assert(PAUSE_FD_INDEX == 6 && PAUSE_FD_PAGES == 7, "the paths above");

/* src/guest/memory/writer.c */
typedef int (*image_writer)(const char *index_path, const char *pages_path, const char *pages_stem,
                            const char *passing_dir);

static _Noreturn void give_up(const char *reason)
{
	fprintf(stderr, "%s\n", reason);
	_exit(1);
}

void image_go_on_in_fork(void)
{
	int status = 0;

	fflush(NULL);
	pid_t child = fork();
	if (child == 0)
		return;
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
		give_up("the process that was to write the memory image died");
	_exit(WEXITSTATUS(status));
}

void image_write(const char *guest_dir)
{
	const struct preloaded_memory preloaded = server_preloaded_memory();
	char path[PATH_MAX];
	uint64_t argument_count = 0;
	image_writer write_self;

	snprintf(path, sizeof(path), "%s/memory_writer.so", guest_dir);
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		give_up("memory images need an x86-64 processor");
	*(void **)&write_self = dlsym(library, "memory_image_write");
	if (write(PAUSE_FD_NOTES, &preloaded, sizeof(preloaded)) != sizeof(preloaded))
		give_up("cannot write the memory image");
	image_go_on_in_fork();
	int arguments_fd = write_self(INDEX_PATH, PAGES_PATH, NO_PATH, NO_PATH);
	/* Only reading it shows that this kernel allows that. */
	if (arguments_fd < 0) {
		snprintf(path, sizeof(path), "%s/memory_reader", guest_dir);
		execl(path, path, INDEX_PATH, "trial", (char *)NULL);
		give_up("cannot run the reader of the memory image");
	}
	if (read(arguments_fd, &argument_count, sizeof(argument_count)) < 0 || argument_count > 0)
		_exit(0);
	close(arguments_fd);
}
