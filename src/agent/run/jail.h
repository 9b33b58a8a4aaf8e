/* A jail, from the agent's side: one command's fresh process tree, whichever launcher made it. */
#pragma once

#include "agent/boundary/cgroup.h"
#include "agent/boundary/limits.h"
#include "agent/warm/image.h"
#include "agent/warm/template.h"

/* What all of a sandbox's jails are made with. */
struct jail_parts {
	const struct plan *plan;
	const struct spawner *spawner;
	struct template *template;
	struct image image;
	struct buffer filter;
	struct cgroup cgroup, tools_cgroup; /* the second holds compilers and installers */
	uint64_t jails_made;
	struct jail *shared;        /* the one that has guests, or NULL */
	size_t sinks;               /* the pipes of guests that are over, which are still read */
	bool tools_in_variables;    /* PATH and PYTHONPATH are to end with TOOLS_DIR_NAME */
	struct strings network_env; /* as the proxy last said */
	LIST_HEAD(, jail) lasting;  /* those that run on between calls */
};

enum jail_input {
	INPUT_PIPE,
	INPUT_FILE,
	INPUT_STREAM, /* a socket */
	INPUT_PACKETS /* a socket that can carry descriptors */
};

struct jail_kind {
	struct jail_shape shape;
	/* The rest is settled by arming. */
	enum workload workload;
	enum jail_input input;
	bool warm;             /* a fork of the template */
	bool resumes;          /* from the image, so its limits allow for what was preloaded */
	bool is_guest;         /* it is only a command's part of the shared jail */
	enum launch_mode mode; /* this alone is settled by starting */
};

enum jail_state {
	JAIL_BUILDING,
	JAIL_BARE,  /* its init has said hello */
	JAIL_ARMED, /* a locked-down process waits at its gate */
	JAIL_RUNNING,
	JAIL_STOPPING, /* its init was asked to empty it */
	JAIL_KILLED,   /* its init did not, and was killed */
	JAIL_EMPTY,
};

struct jail {
	struct jail_parts *parts;
	uint64_t number; /* unique, which its address and its descriptors are not */
	struct jail_kind kind;
	enum jail_state state;
	int control_fd;
	int init_fd;            /* a pidfd, or -1 in a container */
	pid_t init_pid;         /* only in a container */
	int log_fd;             /* what an external launcher printed, or -1 */
	int fds[JAIL_FD_COUNT]; /* from the hello, until arming hands them on */
	uint32_t landlock_abi;
	int stdin_fd, stdout_fd, stderr_fd, gate_fd; /* our ends, once it is armed */
	int paused_fd, go_fd;                        /* of a runtime that pauses, or -1 */
	bool forking;                                /* the template has yet to answer */
	uint64_t template_generation;
	uint64_t given_up_ns;    /* on an init that is stopping, or a runtime that is to pause */
	struct buffer launch;    /* what of its command the gate has yet to take */
	struct gate_record gate; /* the last that came; its step is GATE_STEP_COUNT before any */

	/* What its init has told */
	struct notice waits;
	uint32_t answers_due, pauses_due, interrupts_due;
	uint64_t paused_ns;      /* in all the pauses that are over */
	uint64_t still_since_ns; /* or 0 */
	bool over_cpu, reported;
	struct notice report;

	bool has_paused; /* its runtime did, before its program */
	bool lasts, paused;
	LIST_ENTRY(jail) link;
};

#define AUTO_JAIL __attribute__((cleanup(jail_free))) struct jail

/* Has the launcher begin to build one. */
int jail_new(struct jail **out, struct jail_parts *parts, struct jail_shape shape, sbx_error *err);
/* Makes a bare one whose init is that of the shared jail. */
int jail_new_guest(struct jail **out, struct jail_parts *parts, sbx_error *err);
/* Its init empties it when it sees its socket close. Sets *pointer to NULL. */
void jail_free(struct jail **pointer);
/* Takes the init's hello, if the job was waiting for control_fd and that has come. */
int jail_hear_hello(struct jail *jail, struct job *job, sbx_error *err);
/* The same, but it goes on waiting: 1 once the jail is no longer being built. */
int jail_await_hello(struct jail *jail, struct job *job, sbx_error *err);
int jail_arm(struct jail *jail, struct jail_kind kind, sbx_error *err);
/* In place of that: makes a bare one the shared jail, which runs until it is stopped. */
int jail_share(struct jail *jail, sbx_error *err);
/* Whether the armed process has been made. The template must not be disturbed before that. */
bool jail_await_armed(struct jail *jail);
/* Whether one that has not been started can still be used. */
bool jail_is_fit(struct jail *jail);
/* Lets the armed process run the command, or a runtime that has paused go on with it. */
int jail_start(struct jail *jail, const struct command *command, sbx_error *err);
/* Ahead of that: has it run a runtime that pauses. `files` are its descriptors after the pipes. */
int jail_start_pausing(struct jail *jail, const struct command *command, const int *files,
                       size_t file_count, sbx_error *err);
/* Says that it runs on between calls, until it is freed. */
void jail_let_last(struct jail *jail);
/* Has the init apply the CPU time limit; to an interpreter, from now on and anew. */
void jail_watch_cpu(struct jail *jail);
const struct cgroup *jail_cgroup(const struct jail *jail);

/* watch.c: a jail that runs. */

void jail_order(struct jail *jail, enum order_type type, uint64_t number);
/* Stops or continues all its processes. They are still once pauses_due is 0. */
void jail_set_paused(struct jail *jail, bool paused);
/* The same for all that last. True once they are still. */
bool jails_set_paused(struct jail_parts *parts, bool paused);
bool jail_is_still(const struct jail *jail);
/* How long they have been still, in all. */
uint64_t jail_paused_ns(const struct jail *jail);
/* Begins to end all its processes, unless that has begun. */
void jail_stop(struct jail *jail);
/* Takes what its init has said, without waiting. */
void jail_listen(struct jail *jail);
/* Waits for its end on behalf of a job. True once nothing of it is alive. */
bool jail_await_empty(struct jail *jail, struct job *job);
/* Writes what the gate takes now. jail_await_empty() and jail_await_gate() see to the rest. */
void jail_send_launch(struct jail *jail);
/* Reads what has come through the gate. True once that has closed. */
bool jail_read_gate(struct jail *jail);
/* The same, but it goes on waiting on behalf of a job. */
bool jail_await_gate(struct jail *jail, struct job *job);
/* Waits on behalf of a job: 1 once its runtime has paused, and -1 if that never will. */
int jail_await_pause(struct jail *jail, struct job *job);
/* After the gate has closed: 0 if the command was started, the errno if its exec failed, or an
 * error. */
int jail_gate_verdict(const struct jail *jail, const struct command *command, sbx_error *err);
