/* The sandboxes that are alive, and their deadlines. */
#pragma once

#include "frontend/server/e2b/settings.h"
#include "os/thread.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum {
	E2B_ID_BYTES = 21,    /* with the NUL */
	E2B_TOKEN_BYTES = 33, /* the same */
	E2B_MAX_CONTEXTS = 16 /* the interpreters that a session can have */
};

struct e2b_context {
	char id[E2B_ID_BYTES]; /* "" unless clients can name it */
	char *cwd;             /* NULL if the interpreter is free */
	uint64_t cell_count;
	LIST_HEAD(, e2b_cell) cells; /* that run or wait */
};

struct e2b_sandbox {
	/* Fixed once it is published. */
	struct e2b_registry *registry;
	char id[E2B_ID_BYTES], token[E2B_TOKEN_BYTES];
	struct e2b_settings settings; /* it owns what these point to */
	sbx_session *session;
	uint64_t serial, started_ns;
	int64_t started_epoch_ms;
	json_int_t cpus, memory_mb, disk_mb; /* its limits; 0 is none */

	atomic_size_t references;
	atomic_bool has_ended;
	_Atomic uint64_t end_ns;
	TAILQ_ENTRY(e2b_sandbox) link; /* under the registry's lock */

	struct mutex lock; /* for the rest */
	struct condition changed;
	TAILQ_HEAD(, e2b_process) processes;
	struct e2b_context contexts[E2B_MAX_CONTEXTS];
};

struct e2b_registry {
	size_t max_count;
	uint64_t max_life_ns;

	struct mutex lock;
	struct condition freed;
	TAILQ_HEAD(, e2b_sandbox) published; /* the oldest first */
	size_t count;                        /* those, and the ones that open or close */
	size_t unfreed_count;
	uint64_t last_serial;
	bool is_closed;
};

#define AUTO_SANDBOX __attribute__((cleanup(e2b_sandbox_release))) struct e2b_sandbox *

/* Hexadecimal digits that nobody can guess, and a NUL. */
int e2b_random_name(char *out, size_t size, sbx_error *err);

void e2b_registry_init(struct e2b_registry *registry, size_t max_count, uint64_t max_life_ns);
/* Ends the sandboxes whose time is up. */
void e2b_registry_expire(struct e2b_registry *registry);
/* Ends all, and takes no more. */
void e2b_registry_close(struct e2b_registry *registry);
/* Waits until nothing refers to any sandbox. */
void e2b_registry_await_empty(struct e2b_registry *registry);

/* A sandbox with no session, which nobody can find yet. It counts against the limit. */
int e2b_sandbox_new(struct e2b_sandbox **out, struct e2b_registry *registry,
                    const struct e2b_settings *settings, sbx_error *err);
int e2b_sandbox_publish(struct e2b_sandbox *sandbox, uint64_t timeout_seconds, sbx_error *err);
/* A reference, or NULL if it is unknown or its time is up. */
struct e2b_sandbox *e2b_sandbox_find(struct e2b_registry *registry, const char *id);
bool e2b_sandbox_is_alive(const struct e2b_sandbox *sandbox);
/* When it would end with this much time left. That is never past its longest life. */
uint64_t e2b_sandbox_deadline(const struct e2b_sandbox *sandbox, uint64_t seconds);
/* Closes its session, which ends its calls and processes. False if another has done so. */
bool e2b_sandbox_end(struct e2b_sandbox *sandbox);
struct e2b_sandbox *e2b_sandbox_retain(struct e2b_sandbox *sandbox);
void e2b_sandbox_release(struct e2b_sandbox **sandbox);
