/* What a caller asks of a session. */
#pragma once

#include "lib/call/exam.h"

#define BIT(number) (INT64_C(1) << (number))

/* Bits, so that a set of them is a number. */
enum action {
	ACTION_RUN = BIT(0),
	ACTION_CASE = BIT(1),
	ACTION_EXEC = BIT(2),
	ACTION_INSTALL = BIT(3),
	ACTION_COPY_IN = BIT(4),
	ACTION_COPY_OUT = BIT(5),
	ACTION_WRITE = BIT(6),
	ACTION_READ = BIT(7),
	ACTION_LIST = BIT(8),
	ACTION_OPEN = BIT(9),
	ACTION_CLOSE = BIT(10),
	ACTION_START = BIT(11),
	ACTION_FEED = BIT(12), /* a process's input, or its end */
	ACTION_SIGNAL = BIT(13),
	ACTION_RESIZE = BIT(14),
	ACTION_TAKE_OUTPUT = BIT(15),
	ACTION_WAIT = BIT(16),
	ACTION_LIST_PROCESSES = BIT(17),
	ACTION_VARIABLES = BIT(18), /* get one, set one, or restart: see cell_task */
	ACTION_STAT = BIT(19),
	ACTION_CHANGE = BIT(20), /* make a directory, rename or remove */
	ACTION_SHELL = BIT(21),  /* a command for one; without a number, open one */
	ACTION_END_SHELL = BIT(22),
	ACTION_AWAIT_PORT = BIT(23),
	ACTION_CONNECT = BIT(24),
	ACTION_FORWARD = BIT(25),
	ACTION_END_FORWARD = BIT(26),
	ACTION_NEXT_TOOL_CALL = BIT(27),
	ACTION_TOOL_REPLY = BIT(28),
	ACTION_GRADE = BIT(40),
	ACTION_SET_NETWORK = BIT(56),
	/* The library's own */
	ACTION_OFFER_TOOLS = BIT(29),
	ACTION_PREPARE = BIT(30), /* send the plan, prove the runtime, install libraries */
	ACTION_RESET = BIT(31),   /* end every process, and make the storage as new */
	ACTION_PING = BIT(32),
	ACTION_RESUME = BIT(33), /* take in the variables of the snapshot that it starts from */
	/* Snapshots and projects */
	ACTION_SNAPSHOT = BIT(48),
	ACTION_RESTORE = BIT(49),
	ACTION_CHANGES = BIT(50),
	ACTION_APPLY = BIT(51),

	ACTIONS_WITH_SOURCE = ACTION_RUN | ACTION_CASE,
	ACTIONS_WITH_PAYLOAD = ACTIONS_WITH_SOURCE | ACTION_EXEC,
	ACTIONS_COPY = ACTION_COPY_IN | ACTION_COPY_OUT,
	ACTIONS_ON_PATHS = ACTION_WRITE | ACTION_READ | ACTION_LIST | ACTION_STAT | ACTION_CHANGE,
	ACTIONS_ON_PROCESSES = ACTION_FEED | ACTION_SIGNAL | ACTION_RESIZE | ACTION_TAKE_OUTPUT |
	                       ACTION_WAIT | ACTION_LIST_PROCESSES,
	ACTIONS_ON_ALL_FILES = ACTION_CASE | ACTION_SNAPSHOT | ACTION_CHANGES | ACTION_APPLY,
	ACTIONS_THAT_CLOSE = ACTION_END_SHELL | ACTION_END_FORWARD,
	/* These change no file, and so wait for no other call. */
	ACTIONS_BESIDE = ACTIONS_ON_PROCESSES | ACTION_END_SHELL | ACTION_AWAIT_PORT |
	                 ACTION_CONNECT | ACTION_FORWARD | ACTION_END_FORWARD |
	                 ACTION_NEXT_TOOL_CALL | ACTION_TOOL_REPLY | ACTION_SET_NETWORK,
};

struct timeout {
	bool given;
	uint64_t ns; /* 0 is none */
};

enum building {
	BUILD_AND_RUN,
	BUILD_ONLY,
	BUILD_AND_COPY, /* into the result, and run nothing */
	BUILD_DONE      /* the sandbox's last build of this source holds, or it needs none */
};

struct sbx_request {
	struct arena arena;
	enum action action;
	struct bytes data;               /* the source, a file's content, or a process's input */
	const struct language *language; /* NULL for the session's own */
	struct strings argv, env, libraries;
	const char *sandbox_path, *host_path, *workdir, *extension;
	bool is_text; /* the source is UTF-8, whatever it says of itself; or the output is to be */
	bool watch_sleep;
	enum cell_task cell_task;
	uint32_t interpreter;
	const char *variable;
	struct bytes input;
	struct buffer input_copy; /* not in the arena: a request may be given input after input */
	int input_fd;             /* or -1 */
	struct timeout timeout, compile_timeout;
	const sbx_result *build; /* borrowed: a copy that stands in for compiling; or NULL */
	/* These four are for grading. Whoever steps the call adds to an input that grows. */
	struct exam exam;
	enum building building;
	uint64_t cpu_limit_ns; /* of a case, in place of the session's; or 0 */
	bool input_grows;      /* until ends_input */
	sbx_process *process;  /* it has a reference */
	struct terminal_size terminal;
	uint64_t signal_number;
	bool ends_input;
	bool merge_output, truncate, follow_links, lists_directories, is_like_copy;
	struct selection selection;
	enum change_kind change;
	const char *new_path;
	uint64_t number; /* of a shell, a forward or a call of a tool */
	uint16_t port, host_port;
	sbx_snapshot *snapshot; /* it has a reference */
	bool with_variables;
	bool names_paths; /* of changes, in argv */
	sbx_config *network;
	sbx_output_fn on_output;
	void *context;
};

static inline bool request_is(const sbx_request *request, uint64_t actions)
{
	return request->action & actions;
}

int request_check_path(const char *path, sbx_error *err);
/* Moves a draft to the heap. It takes over the draft's arena, even if it fails. */
int request_publish(sbx_request **out, sbx_request *draft, sbx_error *err);
