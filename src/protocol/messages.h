/* What frames carry. The library and its agent come from one build, so nothing here is an ABI. */
#pragma once

#include "protocol/plan.h"

enum {
	MAX_PROCESSES = 256, /* that were started, and run at once */
	MAX_SHELLS = 64,
	MAX_CONNECTIONS = 512,
	CONNECTION_WINDOW_BYTES = 512 << 10, /* under way in each direction, before a TAKEN */
	MAX_TOOL_BYTES = 16 << 20,           /* of a call, and of its reply */
	/* The payload's signals are Linux's, whatever the caller runs on. */
	SIGNAL_KILL = 9,
	SIGNAL_SEGV = 11,
	SIGNAL_XCPU = 24,
	SIGNAL_XFSZ = 25,
	HIGHEST_SIGNAL = 64,
};

struct readiness {
	uint32_t landlock_abi; /* 0 when it is off */
	bool warm;
	const char *cold_reason; /* why a template that was asked for is not in use, or "" */
	struct runtime runtime;
	struct strings grants;   /* their targets */
	const char *storage_dir; /* the plan's, as the agent's machine found it */
	uint32_t overlaid;       /* the VOLUME_BITs of those whose layers are mounted */
};

struct terminal_size {
	uint32_t rows, columns;
};

/* src/guest/kernel_link.py has these too. */
enum cell_task {
	CELL_RUN,     /* each NAME=VALUE with a NUL after it, one more NUL, and the code */
	CELL_GET,     /* the source is a variable's name */
	CELL_SET,     /* the name, a line break, and JSON */
	CELL_SAVE,    /* write a memory image: see src/lib/steps/memory.c */
	CELL_RESTART, /* an empty cell, in a new interpreter; a further one only ends */
};

enum {
	MAX_INTERPRETERS = 16 /* of a session */
};

/* What a cell may report. src/guest/kernel_report.py keeps to these. */
enum {
	MAX_DISPLAYS = 10000,
	MAX_JSON_BYTES = 16 << 20, /* of a variable, or of all displays */
	MAX_JSON_ITEMS = 2000000,
	MAX_JSON_DEPTH = 100,
	MAX_REPORT_BYTES = 48 << 20, /* the displays, and four texts of a million characters */
};

/* A call of a tool is its name, its list of arguments and its keywords, with a NUL after each. */
enum tool_reply {
	TOOL_RETURNED = '+', /* and JSON follows */
	TOOL_FAILED = '-',   /* and a message follows */
};

struct command {
	struct strings argv;
	struct strings env; /* over the plan's */
	const char *cwd;    /* the workspace if NULL */
	/*
	 * If source_path is set, the source is there while the command runs. Should a file have
	 * that name already, another is chosen, and replaces source_path where it is first a whole
	 * argument.
	 */
	const char *source_path;
	struct bytes source;
	uint64_t timeout_ns;   /* 0 is none */
	uint64_t slack_ns;     /* how far waiting for a processor may move the deadline */
	uint64_t life_ns;      /* nothing moves the deadline past this; 0 is no such bound */
	uint64_t cpu_ns;       /* for all its processes together; no more than the plan's */
	uint64_t output_bytes; /* the cap; for a started process, how much is kept unread */
	struct terminal_size terminal; /* of a started process; 0 rows is none */
	uint32_t writable; /* VOLUME_BITs; the other volumes are read-only where the launcher can */
	uint32_t cell_task, interpreter;
	uint64_t shell; /* the number of the one that is to run it */
	bool merge_output, truncate;
	bool stores; /* nothing is run: its input goes to the file that argv names */
	bool has_stdin;
	bool input_first;   /* the input is at hand, so the command and its clock wait for it */
	bool input_is_file; /* and not a pipe */
	bool unlimited; /* a compiler or an installer: the process limit and its own cgroup apply */
	bool watch_sleep;         /* tell when it falls asleep, and when it wakes */
	bool undo;                /* put the writable volumes back as they were */
	bool warm;                /* a runtime that was started ahead of the call may serve it */
	bool makes_image;         /* see `pauses_as_image`. It does nothing if there is one */
	const char *warm_prelude; /* a Python file that a warm start runs first, or NULL */
};

struct outcome {
	uint32_t termination; /* sbx_termination */
	uint32_t exit_code;
	uint32_t signal_number; /* 0 if it exited */
	uint64_t wall_ns, cpu_ns, peak_bytes;
	uint64_t dropped_bytes; /* from the middle of its output */
	bool measured;          /* cpu_ns and peak_bytes are known */
	bool warm, disk_full, oom_killed;
	/* Of an interactive session. A shell has `variables_lost` and `died_idle` too. */
	bool rolled_back, variables_lost, locks_lost;
	bool died_idle; /* the interpreter was replaced before the cell began */
	uint32_t idle_signal, idle_exit_code; /* how that one ended */
	uint32_t undone_cells; /* earlier ones that went with a replaced interpreter */
	/* What the proxy refused meanwhile, and of the first what a struct denial says. */
	struct strings denied_hosts;
	uint32_t denial_reason;
	const char *denial_detail;
};

enum transfer_mode {
	TRANSFER_TREE,
	TRANSFER_FILE,    /* a directory is an error */
	TRANSFER_LISTING, /* entries of every kind, without their data */
	TRANSFER_SURVEY,  /* a listing that passes over all that it cannot reach, even its top */
	TRANSFER_TOP,     /* the one entry, of any kind, without its data */
};

/* What becomes of links that a sandbox sends. */
enum link_rule {
	LINKS_ERROR,
	LINKS_SKIP,
	LINKS_KEEP
};

/* What is sent of a tree. Zero is all of it. */
struct selection {
	struct strings excludes;
	uint32_t links;
	uint64_t offset, size; /* of a file */
	bool has_size;
};

struct transfer {
	const char *path; /* absolute and normalised, as the payload sees it */
	uint32_t mode;
	struct selection selection;
};

enum change_kind {
	CHANGE_MAKE_DIRECTORY,
	CHANGE_RENAME,
	CHANGE_REMOVE, /* what is missing is an error, unlike for FRAME_REMOVE */
	CHANGE_REMOVE_TREE,
};

struct change {
	uint32_t kind;
	const char *path, *new_path; /* as for a transfer */
};

struct port_wait {
	uint32_t port;
	uint64_t timeout_ns; /* 0 is none */
};

struct entry {
	uint32_t kind;
	const char *path; /* below the top, which comes first and is "" */
	const char *link; /* a link's text */
	uint64_t size;
	uint64_t changed_ns, modified_ns;
	uint32_t permissions;
};

struct failure {
	uint32_t code; /* negated SBX_E* */
	uint32_t os_errno;
	const char *message; /* as error_marked() gives it */
	bool fatal;          /* the agent is exiting */
};

/* The codec_fn of each. */
void codec_number(struct codec *codec, void *message); /* a uint64_t */
void codec_terminal_size(struct codec *codec, void *message);
void codec_readiness(struct codec *codec, void *message);
void codec_command(struct codec *codec, void *message);
void codec_outcome(struct codec *codec, void *message);
void codec_transfer(struct codec *codec, void *message);
void codec_change(struct codec *codec, void *message);
void codec_port_wait(struct codec *codec, void *message);
void codec_entry(struct codec *codec, void *message);
void codec_failure(struct codec *codec, void *message);
