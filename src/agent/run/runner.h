/* The jobs that run payloads, and what they share, which is their context. */
#pragma once

#include "agent/run/network.h"
#include "agent/run/spares.h"
#include "agent/run/undo.h"

/* A jail that stays, with an interactive session's kernel (src/guest/kernel.py) in it. */
struct interpreter {
	struct jail *jail; /* or NULL */
	int link_fd;       /* a packet socket, the kernel's stdin */
	bool is_watched;   /* between cells, from its first on */
	bool attended;     /* a cell's job is watching it */
	bool loss_untold;  /* the last one was lost, and no cell's result has said so */
};

struct runner {
	struct storage *storage;
	struct jail_parts parts;
	struct spares spares;
	struct early *early;
	struct undo undo;
	struct interpreter interpreters[MAX_INTERPRETERS];
	struct network network;
	LIST_HEAD(, shell) shells;
	int tools_fd;               /* where payloads call the caller's tools, or -1 */
	size_t processes;           /* that were started, and have not ended */
	uint64_t processes_started; /* ever */
	size_t unread_bytes;        /* of all of those */
	/* Counts of the kernel's kills at the memory limit. */
	struct {
		uint64_t noticed, explained, stale_ns;
	} oom;
	/* Whether the session's files were fit for that template after the job with that serial. */
	struct {
		uint64_t serial, template_generation;
		bool fit;
	} warm_check;
};

extern const struct job_kind command_job, cell_job, process_job, shell_job, end_shell_job,
	fetch_job;
extern const struct job_kind offer_tools_job, tool_call_job, await_port_job, connection_job;
extern const struct job_kind pack_job;
extern const struct job_kind accept_job;
/* Checks for the next warm start while nothing else goes on. */
extern const struct job_kind warm_check_service;

/* Ends the interpreters on behalf of a job. True once there is none. */
bool interpreters_end(struct runner *runner, struct job *job);
/* The same for the shell with this number, or with 0 for all. */
bool shells_end(struct runner *runner, uint64_t number, struct job *job);
