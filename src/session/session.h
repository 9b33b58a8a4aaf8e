/* A session: a config, a sandbox while it is open, and the calls that take turns on it. */
#pragma once

#include "session/sandbox.h"

#include <pthread.h>

struct sbx_session {
	pid_t owner;
	sbx_config *config;
	sbx_pool *pool; /* or NULL */

	pthread_mutex_t lifecycle; /* held throughout an open or a close, and taken before `lock` */
	pthread_mutex_t
		lock; /* guards the rest, the sandbox and the calls; never held while waiting */
	struct sandbox *sandbox;
	uint64_t expiry_ns;
	sbx_call *queue; /* the first has the turn */
	const struct progress *opening;
	size_t closers; /* that are waiting for `lifecycle` */
	sbx_screen *screen;
};

#define LOCKED(mutex)                                                                              \
	__attribute__((cleanup(mutex_release), unused)) pthread_mutex_t *const held =              \
		mutex_take(mutex)

static inline pthread_mutex_t *mutex_take(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void mutex_release(pthread_mutex_t *const *mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* SBX_ESTATE in a forked copy of the caller, where the locks may be held for ever. */
int session_check_owner(const sbx_session *session, sbx_error *err);
/* Needs the lock. */
int session_check_open(const sbx_session *session, sbx_error *err);
/* progress->cancel_fd must be an eventfd: closing the session writes to it. */
int session_open(sbx_session *session, const struct progress *progress, sbx_error *err);
