/*
 * libllmsandbox: run untrusted code in a private workspace.
 *
 * Fill a config, make a session from it, open it, and hand it requests. sbx_session_call() blocks
 * until a request is done; the sbx_call functions do the same work from an event loop.
 *
 * Rules that hold throughout:
 * - A function that can fail returns 0 or a negative SBX_E* code, and describes the failure in its
 *   last argument, which may be NULL. Any of them can fail with SBX_ENOMEM.
 * - The payload is the code that runs in the sandbox. One that fails or times out is a result. A
 * sandbox that fails is an error.
 * - Arguments are copied. A handle that comes out of a function is the caller's to free; free
 *   functions accept NULL. A getter's pointer lives as long as its handle.
 * - Sessions, pools and processes may be used from any number of threads. Other handles belong to
 * one thread at a time, or to many that only read them.
 * - A session or pool inherited through fork() fails with SBX_ESTATE, and freeing it there leaves
 *   the parent's sandboxes alone.
 * - The library never prints, exits or installs a signal handler.
 * - Later versions add functions, options, JSON fields, error codes, terminations and streams, so
 *   allow for values that you do not know. sbx_error keeps its size.
 */
#ifndef LLM_SANDBOX_H
#define LLM_SANDBOX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sbx_config sbx_config;
typedef struct sbx_session sbx_session;
typedef struct sbx_request sbx_request;
typedef struct sbx_call sbx_call;
typedef struct sbx_result sbx_result;
typedef struct sbx_process sbx_process;
typedef struct sbx_pool sbx_pool;
typedef struct sbx_screen sbx_screen;
typedef struct sbx_snapshot sbx_snapshot;

/* Errors */

enum {
	SBX_ENOMEM = -1,       /* out of memory */
	SBX_EOPTION = -2,      /* no option has that name */
	SBX_EINVAL = -3,       /* a bad value, or a setting that the backend cannot honour */
	SBX_EIO = -4,          /* a file operation failed: see os_errno */
	SBX_ESANDBOX = -5,     /* the sandbox could not start, or broke */
	SBX_EPOLICY = -6,      /* a link, a special file, or a path outside the workspace */
	SBX_ELIMIT = -7,       /* something is larger than its stated limit, or storage is full */
	SBX_ESTATE = -8,       /* the session is not open, or cannot be used from here */
	SBX_EMISSING = -9,     /* a launcher, an engine or a toolchain is not installed */
	SBX_EBACKEND = -10,    /* an unknown or unavailable backend */
	SBX_ELANGUAGE = -11,   /* an unknown language */
	SBX_EEMPTY = -12,      /* an empty command */
	SBX_ECOMMAND = -13,    /* an installer failed; the message ends with its output */
	SBX_ENOINSTALL = -14,  /* this language or session cannot install packages */
	SBX_ERESTRICTED = -15, /* the screen restricts that package */
	SBX_EPATTERN = -16,    /* not a regular expression */
	SBX_ENOPLOT = -17,     /* this language has no plot capture */
	SBX_ENOIMAGE = -18,    /* the image does not exist */
	SBX_EPULL = -19,       /* the image could not be pulled */
	SBX_EEXPIRED = -20,    /* session_timeout has passed */
	SBX_EEXHAUSTED = -21,  /* the pool has no sandbox to give */
	SBX_ECLOSED = -22,     /* the pool is closed */
	SBX_ECANCELLED = -23,  /* a request that runs no payload was cancelled */
	SBX_EDEADLOCK = -24,   /* the call would wait for one that only this thread can finish */
	SBX_ETIMEOUT = -25,    /* a wait for a process, a port or an interpreter ran out of time */
	SBX_ECONFLICT = -26,   /* the host has changed a file of the project meanwhile */
};

typedef struct sbx_error {
	int code;           /* SBX_E* */
	int os_errno;       /* the system's errno, or 0 */
	char message[4088]; /* action, cause and remedy; file names in it are raw bytes */
} sbx_error;

/*
 * The options that a message names, in order, so that a program can show its own names for them.
 * NULL past the end. `offset`, which may be NULL, is set to where the name stands in the message.
 */
const char *sbx_error_option(size_t *offset, const sbx_error *err, size_t index);

/* What the library knows. The strings are static, and NULL comes past the end of a list. */

const char *sbx_version(void);
const char *sbx_backend_name(size_t index);
const char *sbx_language_name(size_t index);
/* The language that a file's extension stands for, in any letter case, or NULL. */
const char *sbx_language_of_file(const char *path);
/* The image that container backends use for a language, or NULL. */
const char *sbx_language_image(const char *language);
/*
 * Makes a language known by its name and its extension, for the life of the process. The definition
 * is JSON, as in docs/defining-languages.md; "lang" also takes one in place of a name. Any thread
 * may call this. SBX_EINVAL if the definition is faulty, or another language has the name.
 */
int sbx_language_add(const char *definition, sbx_error *err);
/* The default items of the list options "read_only_paths" and "blocked_syscalls". */
const char *sbx_config_default_item(const char *option, size_t index);

/* Only the library makes these, so fields may be appended. */
typedef struct sbx_option {
	const char *name;
	const char *type; /* "switch", "text", "json", "size", "time", "number", "list" or "map" */
	const char *initial; /* its value in a new config, or NULL */
	/* For a command line: the heading, the value's name and the help. NULL if it has no flag.
	 */
	const char *topic, *value_name, *help;
	bool is_of_language; /* its value means nothing to another language */
	bool is_keyword;     /* a session in Python takes it directly */
} sbx_option;

const sbx_option *sbx_option_at(size_t index);

/*
 * Configs. Options have the names of the Python keywords and take text as people type it: sizes
 * ("512M", "1GiB": powers of 1024), times ("30", "1.5s", "200ms", "5m"), "true" and "false", and
 * "none" for a limit that is off. A new config is the `native` backend running Python with no
 * network. The setters fail with SBX_EOPTION, SBX_EINVAL, SBX_EBACKEND or SBX_ELANGUAGE, and then
 * leave the config as it was.
 */

int sbx_config_new(sbx_config **out, sbx_error *err);
int sbx_config_copy(sbx_config **out, const sbx_config *config, sbx_error *err);
void sbx_config_free(sbx_config *config);
/* Sets an option that has one value. */
int sbx_config_set(sbx_config *config, const char *option, const char *value, sbx_error *err);
/* Adds to a list option. The first call replaces the default list; a NULL item adds nothing. */
int sbx_config_add(sbx_config *config, const char *option, const char *item, sbx_error *err);
/*
 * Sets one key of a map option, such as "env" or "read_only_mounts". "secrets" maps a variable to
 * "[HEADER@]HOST,HOST...". Its value is in "secret_values", or else in the caller's environment.
 */
int sbx_config_put(sbx_config *config, const char *option, const char *key, const char *value,
                   sbx_error *err);

/*
 * Requests. One request can be used for any number of calls, on any sessions. Sandbox paths are
 * relative to the workspace, or absolute within it, /tmp or the home directory (anywhere in a
 * container). A leading "~/" is the sandbox's HOME. A file that is replaced keeps its permissions.
 * Constructors and setters fail with SBX_EINVAL, SBX_EEMPTY or SBX_ELIMIT.
 */

/* Runs source code in the session's language; in an interactive session, as one cell. */
int sbx_request_new_run(sbx_request **out, const char *code, size_t size, sbx_error *err);
/* Like a run, but what it does to files is undone, and a Python syntax error is a compile error. */
int sbx_request_new_case(sbx_request **out, const char *code, size_t size, sbx_error *err);
/* Runs a command line through the sandbox's /bin/sh. */
int sbx_request_new_shell(sbx_request **out, const char *command, sbx_error *err);
/* Runs a NULL-terminated argument list, looking the program up on the sandbox's PATH. */
int sbx_request_new_exec(sbx_request **out, const char *const *argv, sbx_error *err);
/* Installs the libraries that are added to the request. */
int sbx_request_new_install(sbx_request **out, sbx_error *err);
/* Copies a file, or merges a directory, to the exact destination, making its parents. */
int sbx_request_new_copy_in(sbx_request **out, const char *host_path, const char *sandbox_path,
                            sbx_error *err);
int sbx_request_new_copy_out(sbx_request **out, const char *sandbox_path, const char *host_path,
                             sbx_error *err);
int sbx_request_new_write(sbx_request **out, const char *sandbox_path, const void *data,
                          size_t size, sbx_error *err);
/* The content comes back as sbx_result_data(). */
int sbx_request_new_read(sbx_request **out, const char *sandbox_path, sbx_error *err);
/* All that is not a directory below the path comes back as sbx_result_file(): sorted, relative. */
int sbx_request_new_list(sbx_request **out, const char *sandbox_path, sbx_error *err);
/* Comes back as sbx_result_stat(). A link is described, and not followed. */
int sbx_request_new_stat(sbx_request **out, const char *sandbox_path, sbx_error *err);
/* Makes its parents too. One that exists is no error. */
int sbx_request_new_make_dir(sbx_request **out, const char *sandbox_path, sbx_error *err);
/* Makes the new path's parents, and replaces a file that is there. */
int sbx_request_new_rename(sbx_request **out, const char *sandbox_path, const char *new_path,
                           sbx_error *err);
/* Removes a file, a link or a directory, which must be empty unless it is `recursive`. */
int sbx_request_new_remove(sbx_request **out, const char *sandbox_path, bool recursive,
                           sbx_error *err);
/* sbx_session_open() and sbx_session_close() in a form that can be polled and logged. */
int sbx_request_new_open(sbx_request **out, sbx_error *err);
int sbx_request_new_close(sbx_request **out, sbx_error *err);
/*
 * Starts a command that runs beside the session's calls, until it ends or the session closes. It
 * comes back as sbx_result_process(). It has no timeout unless the request has one. The call fails
 * with SBX_ELIMIT if 256 are running already.
 */
int sbx_request_new_start(sbx_request **out, const char *const *argv, sbx_error *err);
int sbx_request_new_start_shell(sbx_request **out, const char *command, sbx_error *err);
void sbx_request_free(sbx_request *request);

/*
 * Requests to an interactive session's interpreter, which are no cells. They take a "timeout".
 * A value is JSON in which {"$bytes": "BASE64"} stands for bytes; a key of your own such as
 * "$bytes" or "$$bytes" is written with one more "$". The call fails with SBX_EINVAL for a bad or
 * missing name and for a value that is not JSON, and with SBX_ELIMIT past 16 MiB, 2 million items
 * or 100 levels.
 */

/* The value comes back as sbx_result_data(). */
int sbx_request_new_get_variable(sbx_request **out, const char *name, sbx_error *err);
int sbx_request_new_set_variable(sbx_request **out, const char *name, const char *json,
                                 sbx_error *err);
/* Ends the interpreter with all that its cells started, and starts a new one. Files stay. */
int sbx_request_new_restart(sbx_request **out, sbx_error *err);

/*
 * Requests about started processes. They do not wait for other calls. Make each on the session that
 * started the process, which may have been closed since.
 */

/* Waits until all is written. SBX_EIO with EPIPE if the process has ended or its input is closed.
 */
int sbx_request_new_process_write(sbx_request **out, sbx_process *process, const void *data,
                                  size_t size, sbx_error *err);
/* On a terminal, this presses Ctrl-D. */
int sbx_request_new_process_close_stdin(sbx_request **out, sbx_process *process, sbx_error *err);
/* Takes Linux's numbers. 9 ends all that the command started, and waits until that is gone. */
int sbx_request_new_process_signal(sbx_request **out, sbx_process *process, int number,
                                   sbx_error *err);
int sbx_request_new_process_resize(sbx_request **out, sbx_process *process, int rows, int columns,
                                   sbx_error *err);
/*
 * Takes the output that has not been read: sbx_result_stdout(), sbx_result_stderr() and
 * sbx_result_dropped_bytes(). It waits for some only as long as the request's "timeout". With an
 * "encoding" of "utf-8", a character that is not yet whole stays for the next read.
 */
int sbx_request_new_process_read(sbx_request **out, sbx_process *process, sbx_error *err);
/*
 * Gives the process's result, with a copy of the output that has not been read. After the request's
 * "timeout", which may be 0, the call fails with SBX_ETIMEOUT and the process goes on.
 */
int sbx_request_new_process_wait(sbx_request **out, sbx_process *process, sbx_error *err);
/* The processes that run come back as sbx_result_process(), the oldest first. */
int sbx_request_new_process_list(sbx_request **out, sbx_error *err);

/*
 * Shells: one bash that keeps its directory, variables and background jobs. Its commands take turns
 * with each other, and run beside other calls. A session can have 64.
 */

/* The shell comes back as sbx_result_id(). SBX_EMISSING if the sandbox has no bash. */
int sbx_request_new_shell_open(sbx_request **out, sbx_error *err);
/*
 * Both streams come back as stdout, truncated if need be. A timeout ends the foreground job alone.
 * If bash ends, the next command gets a new one. SBX_ESTATE if the shell has been closed.
 */
int sbx_request_new_shell_run(sbx_request **out, uint64_t shell, const char *command,
                              sbx_error *err);
/* Ends it with all that it started. Closing twice is harmless. */
int sbx_request_new_shell_close(sbx_request **out, uint64_t shell, sbx_error *err);

/*
 * TCP ports of the sandbox's loopback. These do not wait for other calls. From the first connection
 * or forward on, the session has a thread that moves the bytes. It can have 512 connections.
 */

/* Waits until something listens there. After the request's "timeout" it fails with SBX_ETIMEOUT. */
int sbx_request_new_port_wait(sbx_request **out, int port, sbx_error *err);
/* Comes back as sbx_result_take_socket(). SBX_EIO with ECONNREFUSED if nothing listens. */
int sbx_request_new_connect(sbx_request **out, int port, sbx_error *err);
/*
 * Listens on the caller's 127.0.0.1, and passes each connection on. A host_port of 0 is any that is
 * free. It comes back as sbx_result_port(), and the forward as sbx_result_id().
 */
int sbx_request_new_forward(sbx_request **out, int port, int host_port, sbx_error *err);
/* Ends it with its connections. Closing twice is harmless. */
int sbx_request_new_forward_close(sbx_request **out, uint64_t forward, sbx_error *err);

/*
 * Host tools: payloads can call the names in the option "tools". Wait for a call, carry it out and
 * reply, on any number of threads. These do not wait for other calls.
 */

/* The next call comes back as sbx_result_tool_call(). SBX_ECANCELLED once the session closes. */
int sbx_request_new_tool_wait(sbx_request **out, sbx_error *err);
/* `text` is the result as JSON, of 16 MiB at most; or if the tool `failed`, a message. */
int sbx_request_new_tool_reply(sbx_request **out, uint64_t tool_call, bool failed, const char *text,
                               sbx_error *err);

/*
 * Gives an open session the config's "network", "allow", "secrets" and "secret_values" in place of
 * its own, and closes the connections that they do not allow. It does not wait for other calls, and
 * cancels an install that is under way. SBX_EINVAL if the session has, or is to get, the host's or
 * an engine's network.
 */
int sbx_request_new_set_network(sbx_request **out, const sbx_config *config, sbx_error *err);

/* Replaces any earlier input. Without input, the payload reads end of file. */
int sbx_request_set_stdin(sbx_request *request, const void *data, size_t size, sbx_error *err);
/* Passes on what arrives on a descriptor, which stays the caller's and must outlive the call. */
int sbx_request_set_stdin_fd(sbx_request *request, int fd, sbx_error *err);
/*
 * Sets "timeout", "compile_timeout" or "workdir", written as in a config, or the "extension" of the
 * source's file, without its dot; else SBX_EOPTION. An "encoding" of "utf-8" says that the source
 * is text, so that a Python coding line in it is ignored. "watch_sleep" is a flag for
 * sbx_call_is_asleep(). "lang" has a run, a case or an install use another language than the
 * session's; the call fails with SBX_EMISSING if the sandbox does not have it.
 *
 * A command takes the flags "merge_output" and "truncate". A read takes "offset" and "size". A read
 * or a write takes the flag "follow_links". A copy out takes "links": "error", "skip" or "keep".
 * A listing takes the flag "directories", to name those too. With the flag "beside", a request on a
 * sandbox's path waits only for the calls that a copy waits for.
 *
 * An interactive session can have 16 interpreters, whose cells take turns. A cell or a request to
 * an interpreter names one by "interpreter": from 0, the default, to 15. A further one starts with
 * its first cell, in that cell's "workdir". A restart only ends it, and no snapshot has it.
 */
int sbx_request_set(sbx_request *request, const char *option, const char *value, sbx_error *err);
/*
 * Gives the program of a run or a case a copy of these NULL-terminated arguments, in place of any
 * earlier ones. A cell takes no arguments: its call fails with SBX_EINVAL.
 */
int sbx_request_set_arguments(sbx_request *request, const char *const *arguments, sbx_error *err);
/*
 * Lets sessions that have the same options and files compile a source once. A run with the flag
 * "compile_only" runs no program. If the source compiles, its result holds a copy of what the
 * compiler made; the call fails if that is past 64 MiB, or if the compiler changed a file that was
 * there. Given that result, a run copies it in, where it would have compiled. A run of another
 * source or language compiles as usual. Nothing checks that the options and files are the same. The
 * result must outlive the calls, which may be on any thread. NULL takes it back.
 */
int sbx_request_set_compiled(sbx_request *request, const sbx_result *compiled, sbx_error *err);
/* Gives a process that is to be started a terminal, which is its input and both of its outputs. */
int sbx_request_set_terminal(sbx_request *request, int rows, int columns, sbx_error *err);
/* Sets a variable for a command, a process that is to be started, a run or a case. */
int sbx_request_put_env(sbx_request *request, const char *name, const char *value, sbx_error *err);
/* Leaves files out of a copy or a listing. The pattern is written as in a .gitignore, without "!".
 */
int sbx_request_add_exclude(sbx_request *request, const char *pattern, sbx_error *err);
/* Names a package to install; a run installs its libraries first. */
int sbx_request_add_library(sbx_request *request, const char *name, sbx_error *err);

typedef enum sbx_stream {
	SBX_STREAM_STDOUT = 1,
	SBX_STREAM_STDERR = 2,
	SBX_STREAM_LOG = 3, /* progress of set-up, such as an image pull, in whole lines */
} sbx_stream;

/*
 * Receives output as it is produced, on the thread that steps the call and with no lock held. A
 * chunk may end inside a character. Returning non-zero cancels the call.
 */
typedef int (*sbx_output_fn)(void *context, sbx_stream stream, const char *data, size_t size);
void sbx_request_set_output(sbx_request *request, sbx_output_fn callback, void *context);

/* Sessions */

/* Starts nothing yet. SBX_EINVAL or SBX_ENOPLOT if the options do not fit together. */
int sbx_session_new(sbx_session **out, const sbx_config *config, sbx_error *err);
/*
 * A session that leases a sandbox when it opens and gives it back when it closes. `overrides` may
 * be NULL, or set options that do not shape the sandbox: timeouts, libraries, artifacts, plots and
 * interactive use. The session keeps the pool's memory alive.
 */
int sbx_session_new_pooled(sbx_session **out, sbx_pool *pool, const sbx_config *overrides,
                           sbx_error *err);
/* Closes the session first. Free its calls before it. */
void sbx_session_free(sbx_session *session);
/*
 * Makes the sandbox and proves that it launches; on failure nothing is left. Does nothing to an
 * open session, and gives a closed one a new, empty sandbox. Fails with SBX_EMISSING, SBX_ESANDBOX,
 * SBX_EINVAL, or an error of images, installs or pools.
 */
int sbx_session_open(sbx_session *session, sbx_error *err);
/* Ends every call and process, and removes the sandbox. It is closed even if a commit fails. */
int sbx_session_close(sbx_session *session, sbx_error *err);
bool sbx_session_is_open(sbx_session *session);
/* Cancels the call that is running, but no started process. Not async-signal-safe. */
void sbx_session_cancel(sbx_session *session);
/*
 * Describes an open session as a JSON object, to be released with free(): backend, lang, runtime,
 * workdir, network, grants, limits, seccomp, landlock, warm, cold_reason, container_id and
 * pool_member. What does not apply is null.
 */
int sbx_session_info(char **out, sbx_session *session, sbx_error *err);
/* Makes installs fail with SBX_ERESTRICTED for the screen's modules. NULL lifts that. */
int sbx_session_set_screen(sbx_session *session, const sbx_screen *screen, sbx_error *err);
/*
 * Carries out a request, after those that came before it. `out` may be NULL. From the output
 * callback of a call that is running on the same session, it fails with SBX_EDEADLOCK.
 */
int sbx_session_call(sbx_result **out, sbx_session *session, const sbx_request *request,
                     sbx_error *err);

/*
 * Calls: start one, then step it whenever its descriptor is readable, until the step returns true.
 * Calls on one session take turns, and a deadline starts with the turn. Only opening and closing
 * use a thread. A start does not wait for other calls, and while a started process runs, copies
 * wait only for each other. Nothing runs beside a case: started processes are paused for it.
 */

/* The request must outlive the call and stay unchanged. */
int sbx_call_start(sbx_call **out, sbx_session *session, const sbx_request *request,
                   sbx_error *err);
/* Fixed for the call's life. Wait for it to be readable; never read or close it. */
int sbx_call_fd(const sbx_call *call);
/* Does a bounded amount of work without waiting. True once the call is over. */
bool sbx_call_step(sbx_call *call);
/*
 * Waits until there is work, a signal arrives or timeout_ms (-1: none) has passed, then steps.
 * Fails the call with SBX_EDEADLOCK if it is queued behind one that this thread is driving.
 */
bool sbx_call_wait(sbx_call *call, int timeout_ms);
/*
 * Whether, at the last step, the payload had wanted no processor for a moment. Always false unless
 * the request has "watch_sleep" and a timeout, and the backend is a local one.
 */
bool sbx_call_is_asleep(sbx_call *call);
/* Ends this call and no other, from any thread. Keep stepping to get its outcome. */
void sbx_call_cancel(sbx_call *call);
/* Takes the outcome of a call that is over, once. `out` may be NULL. */
int sbx_call_finish(sbx_result **out, sbx_call *call, sbx_error *err);
/*
 * Cancels a call that is not over. For an open or a close, waits until its thread has ended. If the
 * call was never finished, a process that it started ends, and output that it read is unread again.
 */
void sbx_call_free(sbx_call *call);

/* Results */

typedef enum sbx_termination {
	SBX_TERMINATION_EXITED = 0,
	SBX_TERMINATION_SIGNAL = 1,
	SBX_TERMINATION_COMPILE_ERROR = 2,
	SBX_TERMINATION_TIMEOUT = 3,
	SBX_TERMINATION_OUTPUT_LIMIT = 4,
	SBX_TERMINATION_MEMORY_LIMIT = 5,
	SBX_TERMINATION_CPU_LIMIT = 6,
	SBX_TERMINATION_CANCELLED = 7,
} sbx_termination;

/* "exited", "signal", "compile_error" and so on; NULL for a value that is none of them. */
const char *sbx_termination_name(sbx_termination termination);

void sbx_result_free(sbx_result *result);
sbx_termination sbx_result_termination(const sbx_result *result);
/* Signal N is 128 + N. */
int sbx_result_exit_code(const sbx_result *result);
/* Bytes come with a NUL after them that `size`, which may be NULL, does not count. */
const char *sbx_result_stdout(size_t *size, const sbx_result *result);
const char *sbx_result_stderr(size_t *size, const sbx_result *result);
const char *sbx_result_data(size_t *size, const sbx_result *result);
/* One sentence on the limit that was hit and the option that lifts it, or NULL. */
const char *sbx_result_hint(const sbx_result *result);
/* As sbx_error_option(), for the hint. */
const char *sbx_result_hint_option(size_t *offset, const sbx_result *result, size_t index);
/* Each "host:port" that the network policy refused while the command ran. NULL at the end. */
const char *sbx_result_denied_host(const sbx_result *result, size_t index);
/* These four are negative where unknown or not set. */
double sbx_result_wall_seconds(const sbx_result *result);
double sbx_result_cpu_seconds(const sbx_result *result);
int64_t sbx_result_peak_memory_bytes(const sbx_result *result);
double sbx_result_timeout_seconds(const sbx_result *result);
/* Whether the template served the call. */
bool sbx_result_warm(const sbx_result *result);
/* Whether an interactive session's variables returned to their state before the cell. */
bool sbx_result_rolled_back(const sbx_result *result);
/* The compiler's own result, owned by `result`, or NULL if the request has no such step. */
const sbx_result *sbx_result_compilation(const sbx_result *result);
/* A listing, or with "artifacts" the files that a run made or changed. NULL at the end. */
const char *sbx_result_file(const sbx_result *result, size_t index);

/* How much output was dropped: a process's before this, or the middle of what was truncated. */
uint64_t sbx_result_dropped_bytes(const sbx_result *result);
/* A handle for the caller to free, or NULL at the end. */
sbx_process *sbx_result_process(const sbx_result *result, size_t index);

/* The number of a new shell or forward, or 0. */
uint64_t sbx_result_id(const sbx_result *result);
/* The port on which a new forward listens, or 0. */
int sbx_result_port(const sbx_result *result);
/* A connected stream socket, which is then the caller's to close; or -1. */
int64_t sbx_result_take_socket(sbx_result *result);

/* Only the library makes these two, so fields may be appended. */
typedef struct sbx_stat {
	const char *kind; /* "file", "directory", "link" or "other" */
	uint64_t size;
	uint32_t mode;      /* the permission bits */
	double modified;    /* in seconds since 1970 */
	const char *target; /* a link's text, or NULL */
} sbx_stat;

typedef struct sbx_tool_call {
	uint64_t id;
	const char *name; /* one of the session's tools */
	/* What the payload sent as a JSON array and a JSON object. It can be any text, so check it.
	 */
	const char *arguments, *keywords;
} sbx_tool_call;

/* NULL for the result of any other request. */
const sbx_stat *sbx_result_stat(const sbx_result *result);
const sbx_tool_call *sbx_result_tool_call(const sbx_result *result);

/* A session numbers its processes from 1. */
uint64_t sbx_process_id(const sbx_process *process);
/* The process goes on. A handle may be freed before or after its session. */
void sbx_process_free(sbx_process *process);

/* Only the library makes these, so fields may be appended. */
typedef struct sbx_plot {
	const char *format; /* "png", "jpeg", "svg", "pdf", "html" */
	const char *data;
	size_t size;
	int width, height, dpi; /* 0 where unknown */
} sbx_plot;

/* The figures that this call captured with "enable_plotting". NULL at the end. */
const sbx_plot *sbx_result_plot(const sbx_result *result, size_t index);

/* Only the library makes these, so fields may be appended. */
typedef struct sbx_exception {
	const char *name, *message, *traceback; /* UTF-8 */
} sbx_exception;

/* The repr() of the expression that ended a cell, in UTF-8, or NULL. */
const char *sbx_result_value(const sbx_result *result);
/* What a cell raised, or NULL. */
const sbx_exception *sbx_result_exception(const sbx_result *result);
/*
 * What a notebook would show of a cell, in order: each a JSON object from MIME type to data. The
 * data is a string, in base64 if it is binary, or for a JSON type any value. NULL at the end.
 */
const char *sbx_result_display(const sbx_result *result, size_t index);

/*
 * Snapshots: the workspace, /tmp, the home directory and the installed packages at one moment. One
 * outlives its session, carries no options, and may be used from any number of threads. They need a
 * caller that runs on Linux, and fail with SBX_EBACKEND elsewhere.
 */

/*
 * Comes back as sbx_result_snapshot(). Started processes are paused meanwhile. `variables` matters
 * only in an interactive session; the call fails with SBX_ESANDBOX where they cannot be kept.
 */
int sbx_request_new_snapshot(sbx_request **out, bool variables, sbx_error *err);
/* A handle for the caller to free, or NULL. */
sbx_snapshot *sbx_result_snapshot(const sbx_result *result);
/* Its files go once no config, request, session, pool or later snapshot needs them. */
void sbx_snapshot_free(sbx_snapshot *snapshot);
/*
 * Writes its files as one archive. The path has its old content until the new is whole. One with
 * variables fails with SBX_EINVAL unless `files_only`. These two block until they are done.
 */
int sbx_snapshot_save(const sbx_snapshot *snapshot, const char *path, bool files_only,
                      sbx_error *err);
/* The file may be hostile. SBX_EINVAL if it is damaged or too new; SBX_EPOLICY if it leads out. */
int sbx_snapshot_load(sbx_snapshot **out, const char *path, sbx_error *err);
/* Has a session, a pool's leases or one lease start from a snapshot, or with NULL from nothing. */
void sbx_config_set_snapshot(sbx_config *config, sbx_snapshot *snapshot);
/* A session with the parent's options, which starts from the snapshot when it is first opened. */
int sbx_session_new_fork(sbx_session **out, sbx_session *parent, sbx_snapshot *snapshot,
                         sbx_error *err);
/*
 * Gives the session a new sandbox that starts from the snapshot. That ends its other calls, and its
 * processes, shells and connections. If it fails, the session is as it was.
 */
int sbx_request_new_restore(sbx_request **out, sbx_snapshot *snapshot, sbx_error *err);

/* Projects: with "project_dir", the workspace starts as that directory, which stays as it is. */

/* Only the library makes these, so fields may be appended. */
typedef struct sbx_change {
	const char *path; /* of a file or a link, below the workspace */
	const char *kind; /* "added", "modified" or "deleted" */
} sbx_change;

/* How the workspace differs from the directory comes back as sbx_result_change(). */
int sbx_request_new_changes(sbx_request **out, sbx_error *err);
/*
 * Writes the changes at or below these NULL-terminated paths, or with NULL all, to the directory.
 * Those that it wrote come back as sbx_result_change(). It passes over a link that leads out, and a
 * path with a ".git" that was not named. After SBX_ECONFLICT, nothing has been written.
 */
int sbx_request_new_apply_changes(sbx_request **out, const char *const *paths, sbx_error *err);
/* Sorted by path. NULL at the end. */
const sbx_change *sbx_result_change(const sbx_result *result, size_t index);

/*
 * Grading. The solution runs once for each case, as for sbx_request_new_case(). Expected output
 * stays outside its sandbox, and a checker, an interactor or tests get a sandbox of their own.
 *
 * sbx_request_set() takes what it does for a case, and "compare" ("tokens", "lines", "exact" or a
 * tolerance), "cpu_time_limit", "parallel" and the flag "stop_on_failure". The output callback gets
 * a line "case N: VERDICT" on SBX_STREAM_LOG as each case ends. The call has a thread, and fails
 * with SBX_ECANCELLED if it is cancelled.
 */

int sbx_request_new_grade(sbx_request **out, const char *code, size_t size, sbx_error *err);
/* `expected` may be NULL if there is to be a checker or an interactor. */
int sbx_request_add_case(sbx_request *request, const void *input, size_t input_size,
                         const void *expected, size_t expected_size, sbx_error *err);
/* In place of those: adds a case that is Python source, which calls the solution's functions. */
int sbx_request_add_tests(sbx_request *request, const char *code, size_t size, sbx_error *err);
/* `role` is "checker" or "interactor". Either has testlib's arguments and exit codes. */
int sbx_request_set_judge(sbx_request *request, const char *role, const char *language,
                          const void *code, size_t size, sbx_error *err);
/* Puts a file in the working directory of a judge that has been set. */
int sbx_request_add_judge_file(sbx_request *request, const char *role, const char *path,
                               const void *data, size_t size, sbx_error *err);

/* Only the library makes these, so fields may be appended. */
typedef struct sbx_grade {
	/*
	 * "accepted", "wrong_answer", "time_limit", "memory_limit", "output_limit",
	 * "runtime_error", "compile_error", "judge_error" or "skipped"
	 */
	const char *verdict;
	const char *message;      /* why, or ""; it need not be UTF-8 */
	const sbx_result *result; /* the solution's, or NULL if it did not run */
} sbx_grade;

/* One for each case, in their order. NULL at the end. */
const sbx_grade *sbx_result_grade(const sbx_result *result, size_t index);

/* Pools. The config holds the sessions' options and the pool's own, such as "max_pool_size". */

/* Installs the config's libraries and, with pre-warming, starts min_pool_size sandboxes. */
int sbx_pool_new(sbx_pool **out, const sbx_config *config, sbx_error *err);
/* Ends the idle sandboxes now and the leased ones when they come back. Waiters get SBX_ECLOSED. */
void sbx_pool_close(sbx_pool *pool);
/* Closes the pool first. */
void sbx_pool_free(sbx_pool *pool);
/*
 * A JSON object, to be released with free(): total_size, max_size, min_size, closed, and
 * state_counts with idle and busy.
 */
int sbx_pool_stats(char **out, sbx_pool *pool, sbx_error *err);
/*
 * Describes the sandbox that a lease's info names as pool_member, in a JSON object to be released
 * with free(): state ("idle" or "busy"), use_count, and created_at and last_used_at in seconds
 * since 1970. For one that the pool no longer has, there is only the state "removing".
 */
int sbx_pool_member_info(char **out, sbx_pool *pool, const char *id, sbx_error *err);

/* Screens: advisory checks of source text. They are no part of the boundary. */

typedef enum sbx_severity {
	SBX_SEVERITY_SAFE = 0,
	SBX_SEVERITY_LOW = 1,
	SBX_SEVERITY_MEDIUM = 2,
	SBX_SEVERITY_HIGH = 3,
} sbx_severity;

int sbx_screen_new(sbx_screen **out, sbx_severity threshold, sbx_error *err);
void sbx_screen_free(sbx_screen *screen);
/* Rules are numbered from 0 as they are added. A pattern is PCRE2's; a bad one is SBX_EPATTERN. */
int sbx_screen_add_pattern(sbx_screen *screen, const char *pattern, sbx_severity severity,
                           sbx_error *err);
int sbx_screen_add_module(sbx_screen *screen, const char *name, sbx_severity severity,
                          sbx_error *err);

/* `pattern` is the rule's own, or the one made for a module. It lives until this returns. */
typedef void (*sbx_match_fn)(void *context, size_t rule, const char *pattern);

/*
 * Reports each rule that matches outside comments; `on_match` may be NULL. Code is unsafe when a
 * match is at or above a threshold other than SAFE. A pattern that reaches the match limit counts
 * as a match. Fails with SBX_ELANGUAGE or SBX_ELIMIT.
 */
int sbx_screen_check(bool *safe, const sbx_screen *screen, const char *language, const char *code,
                     size_t size, sbx_match_fn on_match, void *context, sbx_error *err);
/*
 * SBX_ERESTRICTED if an installer's argument, such as "name==1.0", names one of the screen's
 * modules; a NULL screen has none. A session does this itself. Call it for the libraries of a pool,
 * which has no screen.
 */
int sbx_screen_check_library(const sbx_screen *screen, const char *library, sbx_error *err);

#ifdef __cplusplus
}
#endif

#endif
