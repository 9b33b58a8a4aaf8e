/* The steps of each kind of request. See lib/call/call.h for what a step is. */
#pragma once

#include "lib/call/call.h"

/* table.c: as sbx_call_start(), for any request but an open or a close. */
int steps_start(sbx_call **out, struct scheduler *scheduler, const sbx_request *request,
                sbx_error *err);

/* mxc.c: refuses what the windows-mxc backend cannot do. */
int steps_check_for_mxc(const sbx_config *config, const sbx_request *request, sbx_error *err);

/* command.c: runs a command into call->result, which it clears first. */
enum {
	COMMAND_QUIET = 0,
	COMMAND_STREAMED = 1,
	COMMAND_WITH_INPUT = 2,
	COMMAND_INPUT_AS_FILE = 4 /* if it is all at hand */
};
int command_begin(sbx_call *call, enum frame_type type, struct command *command, unsigned flags,
                  step_fn then);
/* Sets the request's timeout, or else the session's. Neither may outlast the session. */
void command_limit_time(struct command *command, const sbx_call *call);
/* The request's arguments, directory and time limit, and the session's limit on output. */
int command_of_request(struct command *command, sbx_call *call);

/* files.c. Paths are absolute, as the payload sees them. */
/* The absolute form of a path that the caller gave for the sandbox. */
int files_resolve(const char **out, sbx_call *call, const char *given);
/* Lists what can be seen into call->entries. Any later change to a file shows in its changed_ns. */
int files_survey(sbx_call *call, const char *path, step_fn then);
int files_read(sbx_call *call, const char *path, step_fn then); /* into call->result->data */
int files_remove(sbx_call *call, const char *path, step_fn then);
int files_take_receipt(sbx_call *call, const struct frame *frame); /* the `take` of a PUT */

/* build_copy.c: compiles, and ends the call with a copy of the build in its result. */
int build_copy_make(sbx_call *call);
/* Whether the request has such a copy, which can be used here. */
bool build_copy_fits(sbx_call *call);
/* Goes on with the files and the call->result that the compiler would have left. */
int build_copy_use(sbx_call *call, step_fn then);

/* runtime.c. A call's language is the request's, or else the session's. */
const struct language *language_of_call(const sbx_call *call);
/* Adds words of a definition that concern no source. */
void runtime_command(struct command *out, sbx_call *call, const struct language *language,
                     const char *const *words);
/* Goes on if the `check` of the language's definition passes, or if there is none. */
int runtime_check(sbx_call *call, step_fn then);
/* Goes on once the sandbox is ready for that language, which takes work the first time. */
int runtime_require(sbx_call *call, step_fn then);
/* These hold from then on. The variables go over the session's. */
const struct runtime *runtime_of_call(const sbx_call *call);
struct strings runtime_variables(sbx_call *call);
struct strings runtime_compiler_variables(sbx_call *call);
/* Runs the runtime's probe, if it has one. */
int runtime_probe(sbx_call *call, step_fn then);

/* install.c: goes straight on if there are no libraries. */
int install_libraries(sbx_call *call, const struct strings *libraries, step_fn then);

/* packages.c: goes on with the installer's result, whether or not that is a success. */
int packages_install_apart(sbx_call *call, struct strings libraries, struct timeout timeout,
                           step_fn then);

/* network.c: tells the agent of the sandbox's proxy, if there is one. */
int network_wire(sbx_call *call, step_fn then);

/* compile.c. These are about call->program and call->compiling.build. */
const char *compile_build_dir(sbx_call *call);
/* Goes on once the program is built, or ends the call as a compile error. */
int compile_once(sbx_call *call, step_fn then);
/* Gives call->result the compiler's result, if the program has one. */
int compile_attach(sbx_call *call);

/* shortcut.c: runs call->program.compile into call->result, or something faster that is as good. */
int shortcut_compile(sbx_call *call, step_fn then);

/* artifacts.c. `start` begins a command that artifacts_collect follows. Both heed the config. */
int artifacts_watch(sbx_call *call, step_fn start);
int artifacts_collect(sbx_call *call);
const char *artifacts_plot_dir(sbx_call *call);

/* snapshot.c: takes those VOLUME_BITs into call->result->snapshot, clearing the result first. */
int snapshot_take(sbx_call *call, uint32_t volumes, step_fn then);
/* Copies in what the sandbox could not mount of its base, if anything. */
int snapshot_copy_in(sbx_call *call, step_fn then);

/* interactive.c: runs the request's source as a cell, and then collects its artifacts. */
int interactive_run(sbx_call *call);

/* memory.c: has the interpreter write its variables into MEMORY_DIR_NAME. */
int memory_write(sbx_call *call, step_fn then);
/* Removes what memory_write() made in the same call. */
int memory_discard(sbx_call *call, step_fn then);
/* Removes all images. An interpreter that was made of one goes on. */
int memory_forget(sbx_call *call, step_fn then);

/* The first step of each action. */
int step_run(sbx_call *call);
int step_exec(sbx_call *call);
int step_install(sbx_call *call);
int step_copy_in(sbx_call *call);
int step_copy_out(sbx_call *call);
int step_write(sbx_call *call);
int step_read(sbx_call *call);
int step_list(sbx_call *call);
int step_start(sbx_call *call);
int step_feed(sbx_call *call);
int step_signal(sbx_call *call);
int step_resize(sbx_call *call);
int step_take_output(sbx_call *call);
int step_wait(sbx_call *call);
int step_list_processes(sbx_call *call);
int step_variables(sbx_call *call);
int step_stat(sbx_call *call);
int step_change(sbx_call *call);
int step_shell(sbx_call *call);
int step_end_shell(sbx_call *call);
int step_await_port(sbx_call *call);
int step_connect(sbx_call *call);
int step_forward(sbx_call *call);
int step_end_forward(sbx_call *call);
int step_offer_tools(sbx_call *call);
int step_next_tool_call(sbx_call *call);
int step_tool_reply(sbx_call *call);
int step_snapshot(sbx_call *call);
int step_resume(sbx_call *call);
int step_project(sbx_call *call);
int step_set_network(sbx_call *call);
int step_prepare(sbx_call *call);
int step_reset(sbx_call *call);
int step_ping(sbx_call *call);
/* A last step that does nothing. */
int step_nothing(sbx_call *call);

/* warm.c. Does nothing unless Python is to start from a memory image. */
int warm_make_image(sbx_call *call, step_fn then);
