/*
 * What the agent says to a jail's init, to the template, and to the process that becomes the
 * payload. A jail is one command's process tree, with its namespaces; the init is its first
 * process.
 *
 * A jail is built ahead and its init says hello. It is then armed: the init or the template forks a
 * process in it, which locks itself down and waits at its gate. Starting a command is one write.
 *
 * With keep_processes, one jail is shared instead of being armed. Each command is then a guest in
 * it, with a socket of its own to the same init.
 */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The init and the template are started with their socket here, and the gate is moved here. */
enum {
	CONTROL_FD = 3
};

/* What is settled when a jail is built. */
struct jail_shape {
	uint32_t writable; /* VOLUME_BITs */
	bool cut_off;      /* it gets a network namespace of its own, instead of the session's */
};

enum jail_fd {
	/* Sent with the hello */
	JAIL_FD_LANDLOCK,
	JAIL_FD_MOUNT_NS,
	JAIL_FD_NET_NS,
	JAIL_FD_IPC_NS,
	JAIL_FD_PID_NS,
	/* Added for arming */
	JAIL_FD_STDIN,
	JAIL_FD_STDOUT,
	JAIL_FD_STDERR,
	JAIL_FD_GATE,
	JAIL_FD_CGROUP,
	JAIL_FD_SECOND_CGROUP,
	JAIL_FD_COUNT,
	/* The hello has the init's pidfd in this place. */
	JAIL_FD_INIT = JAIL_FD_STDIN,
};

struct hello {
	uint32_t landlock_abi;
	int32_t code, os_errno;
	char failure[3072]; /* sent only if the code is not 0 */
};

struct lockdown {
	bool confined; /* false in a container, whose own settings stay as they are */
	bool subreaper;
	bool is_guest;     /* its init has given up all privileges for it already */
	bool counts_apart; /* in a user namespace of its own, where no process is ours */
	uint32_t limit_count;
	struct {
		int resource;
		uint64_t soft, hard;
	} limits[8];
	uint32_t filter_length;
	struct sock_filter filter[BPF_MAXINSNS];
};

enum order_type {
	ORDER_ARM,       /* the template answers with a bool, once it has done with the jail */
	ORDER_SHARE,     /* in place of that: become the init of guests */
	ORDER_ADMIT,     /* the first descriptor is a new guest's socket */
	ORDER_WATCH_CPU, /* `number` is the limit in nanoseconds */
	ORDER_TALLY_CPU, /* the same for all processes together; not for a guest */
	ORDER_RENEW_CPU, /* the same for each process of an interpreter, from now on */
	ORDER_BEGIN_WAITS,
	ORDER_TELL_WAITS,
	ORDER_SIGNAL,    /* `number`, for the process group of the command's first process */
	ORDER_INTERRUPT, /* end the foreground job of the shell that the command is */
	ORDER_PAUSE,
	ORDER_RESUME,
	ORDER_STOP,
};

/* Sent without what it does not use at its end. */
struct order {
	uint32_t type;
	uint64_t number;
	struct lockdown lockdown;
};

/* The template's process in a jail is the third: the second only makes it. */
enum {
	WARM_PAYLOAD_PID = 3
};

enum notice_type {
	NOTICE_WAITS,    /* `ns` since ORDER_BEGIN_WAITS, and `asleep` */
	NOTICE_OVER_CPU, /* the init is killing for that */
	NOTICE_INTERRUPTED,
	NOTICE_PAUSED,
	NOTICE_RESUMED,
	NOTICE_EMPTY, /* the last: the status, `ns` of CPU time, and the peak of memory */
};

/* From the init, after its hello. It is a bare packet, so no descriptor can come with it. */
struct notice {
	uint32_t type;
	int32_t wait_status;
	uint64_t ns, peak_bytes;
	uint8_t has_status, asleep;
};

enum template_state {
	TEMPLATE_READY = 1,
	TEMPLATE_UNFIT,
	TEMPLATE_IMPORT_FAILED
};

/* The template's first packet: a state, then names of modules that each end with a NUL. */
enum {
	TEMPLATE_GREETING_BYTES = 64 << 10
};

/* What the process does with its streams, once it is locked down. */
enum launch_mode {
	LAUNCH_PLAIN,
	LAUNCH_MERGED,
	LAUNCH_TERMINAL,
	LAUNCH_SHELL,
	LAUNCH_OPEN,    /* it runs nothing, and sends back the file that its first argument names */
	LAUNCH_STORE,   /* it runs nothing, and writes its input to that file */
	LAUNCH_PAUSING, /* a packet comes between the launch and its strings: see pausing.h */
};

/*
 * Written to the gate, followed by `size` bytes of strings that each end with a NUL: the working
 * directory, the prelude, the arguments and the environment. A warm start gets the first two.
 */
struct launch {
	uint32_t size, argument_count, variable_count;
	uint32_t mode, terminal_rows, terminal_columns;
};

enum gate_step {
	GATE_STARTED,
	GATE_SESSION,
	GATE_CGROUP,
	GATE_NAMESPACES,
	GATE_STDIO,
	GATE_PRIVILEGES,
	GATE_USER_NAMESPACE,
	GATE_LANDLOCK,
	GATE_LIMITS,
	GATE_FILTER,
	GATE_LAUNCH,
	GATE_TERMINAL,
	GATE_DIRECTORY,
	GATE_EXEC,
	GATE_STEP_COUNT,
};

/* Comes back through the gate, which is closed before any of the payload's code runs. */
struct gate_record {
	int32_t step, os_errno;
};
