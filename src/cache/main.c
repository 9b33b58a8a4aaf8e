/*
 * llm-sandbox-precompiler makes one entry of the compilers' cache, in a new sandbox that runs
 * nothing else. It leaves its caller at once, so that nobody waits for it, and ends by itself.
 *
 * Its arguments are the entry's name, pairs of an option and its value, "--", and the recipe.
 */
#include "cache/cache.h"
#include "cache/store.h"
#include "os/fd.h"
#include "os/tree.h"

#include <llm_sandbox.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
	NICENESS = 10
};

static int open_session(sbx_session **out, char **options)
{
	sbx_config *config;

	TRY(sbx_config_new(&config, NULL));
	int code = sbx_config_set(config, "warm", "false", NULL);
	for (; code == 0 && options[0] && options[1]; options += 2)
		code = sbx_config_set(config, options[0], options[1], NULL);
	if (code == 0)
		code = sbx_session_new(out, config, NULL);
	sbx_config_free(config);
	return code < 0 ? code : sbx_session_open(*out, NULL);
}

static int follow_recipe(sbx_session *session, char **recipe)
{
	sbx_request *request;
	sbx_result *result = NULL;

	TRY(sbx_request_new_exec(&request, (const char *const *)recipe, NULL));
	bool succeeded = sbx_request_set(request, "timeout", "540", NULL) == 0 &&
	                 sbx_session_call(&result, session, request, NULL) == 0 &&
	                 sbx_result_exit_code(result) == 0;
	sbx_result_free(result);
	sbx_request_free(request);
	return succeeded ? 0 : -1;
}

static int fetch_made(sbx_session *session)
{
	sbx_request *request;
	sbx_result *result = NULL;

	TRY(sbx_request_new_copy_out(&request, "made", "work/made", NULL));
	int code = sbx_session_call(&result, session, request, NULL);
	sbx_result_free(result);
	sbx_request_free(request);
	return code;
}

static int make(const char *name, char **options, char **recipe)
{
	sbx_session *session = NULL;
	struct stat work;

	/* What a maker that was killed has left. The new directory tells the time, as files do. */
	tree_remove(AT_FDCWD, "work");
	bool made = mkdir("work", S_IRWXU) == 0 && stat("work", &work) == 0 &&
	            open_session(&session, options) == 0 && follow_recipe(session, recipe) == 0 &&
	            fetch_made(session) == 0;
	sbx_session_free(session);
	made = made && store_add("work/made", name, work.st_mtim) == 0;
	tree_remove(AT_FDCWD, "work");
	return made ? 0 : 1;
}

int main(int argc, char **argv)
{
	AUTO_ARENA arena = {0};
	int end = 2;

	while (end < argc && strcmp(argv[end], "--") != 0)
		end += 2;
	if (end + 1 >= argc) {
		fputs(CACHE_MAKER_PROGRAM " is started by libllmsandbox; the command is "
		                          "llm-sandbox\n",
		      stderr);
		return 2;
	}
	argv[end] = NULL;
	if (fork() != 0)
		return 0;
	if (getpriority(PRIO_PROCESS, 0) < NICENESS)
		setpriority(PRIO_PROCESS, 0, NICENESS);
	umask(S_IRWXG | S_IRWXO);

	const struct cache cache = cache_open(&arena);
	AUTO_CLOSE int lock = cache.path ? open(cache.path, O_RDONLY | O_CLOEXEC) : -1;
	if (lock < 0 || flock(lock, LOCK_EX) < 0 || fchdir(lock) < 0)
		return 1;
	return cache_has(&cache, argv[1]) ? 0 : make(argv[1], argv + 2, argv + end + 1);
}
