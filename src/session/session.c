/* Making, opening and closing sessions. */
#include "session/session.h"

#include "base/clock.h"
#include "base/fd.h"
#include "screen/screen.h"
#include "session/call.h"
#include "session/pool.h"

#include <stdlib.h>
#include <sys/eventfd.h>

/* Takes the config, even if it fails. */
static int create(sbx_session **out, sbx_config *config, sbx_error *err)
{
	sbx_session *session = malloc(sizeof(*session));

	if (!session) {
		sbx_config_free(config);
		return fail_memory(err);
	}
	*session = (sbx_session){
		.owner = getpid(),
		.config = config,
		.lifecycle = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	*out = session;
	return 0;
}

int sbx_session_new(sbx_session **out, const sbx_config *config, sbx_error *err)
{
	sbx_config *copy;

	TRY(config_check(config, 0, err));
	TRY(sbx_config_copy(&copy, config, err));
	return create(out, copy, err);
}

int sbx_session_new_pooled(sbx_session **out, sbx_pool *pool, const sbx_config *overrides,
                           sbx_error *err)
{
	sbx_config *config;

	TRY(pool_lease_config(&config, pool, overrides, err));
	TRY(create(out, config, err));
	(*out)->pool = pool_retain(pool);
	return 0;
}

void sbx_session_free(sbx_session *session)
{
	if (!session)
		return;
	if (sbx_session_close(session, NULL) < 0 && session->sandbox)
		sandbox_forget(session->sandbox);
	if (session->pool)
		pool_release(session->pool);
	sbx_screen_free(session->screen);
	sbx_config_free(session->config);
	free(session);
}

int session_check_owner(const sbx_session *session, sbx_error *err)
{
	if (session->owner != getpid())
		return fail(err, SBX_ESTATE,
		            "this session belongs to the process that made it; make a new one "
		            "after fork");
	return 0;
}

int session_check_open(const sbx_session *session, sbx_error *err)
{
	return session->sandbox ? 0 : fail(err, SBX_ESTATE, "the session is not open");
}

static int check_libraries(sbx_session *session, sbx_error *err)
{
	const struct strings *libraries = &session->config->libraries;
	LOCKED(&session->lock);

	for (size_t i = 0; i < libraries->count; i++)
		TRY(sbx_screen_check_library(session->screen, libraries->items[i], err));
	return 0;
}

/* A close that is already waiting has had its one chance to interrupt. */
static int begin_opening(sbx_session *session, const struct progress *progress, sbx_error *err)
{
	LOCKED(&session->lock);

	if (session->closers > 0)
		return fail(err, SBX_ECANCELLED, "opening the session was cancelled");
	session->opening = progress;
	return 0;
}

int session_open(sbx_session *session, const struct progress *progress, sbx_error *err)
{
	const sbx_config *config = session->config;
	struct sandbox *sandbox = NULL;
	LOCKED(&session->lifecycle);

	if (sbx_session_is_open(session))
		return 0;
	TRY(check_libraries(session, err));
	TRY(begin_opening(session, progress, err));
	int code = session->pool ? pool_take(&sandbox, session->pool, config, progress, err)
	                         : sandbox_open(&sandbox, config, progress, err);

	pthread_mutex_lock(&session->lock);
	session->opening = NULL;
	session->sandbox = sandbox;
	session->expiry_ns =
		config->session_timeout_ns ? clock_now_ns() + config->session_timeout_ns : 0;
	pthread_mutex_unlock(&session->lock);
	return code;
}

int sbx_session_open(sbx_session *session, sbx_error *err)
{
	TRY(session_check_owner(session, err));
	AUTO_CLOSE int cancel_fd = fd_above_stdio(eventfd(0, EFD_CLOEXEC));
	if (cancel_fd < 0)
		return fail_errno(err, SBX_ESANDBOX, "prepare to open the session");
	return session_open(session, &(struct progress){.cancel_fd = cancel_fd}, err);
}

static void interrupt_opening(sbx_session *session)
{
	LOCKED(&session->lock);

	session->closers++;
	if (session->opening)
		eventfd_write(session->opening->cancel_fd, 1);
}

static struct sandbox *take_sandbox(sbx_session *session)
{
	LOCKED(&session->lock);
	struct sandbox *sandbox = session->sandbox;

	session->closers--;
	while (session->queue)
		call_abandon(session->queue);
	session->sandbox = NULL;
	return sandbox;
}

int sbx_session_close(sbx_session *session, sbx_error *err)
{
	TRY(session_check_owner(session, err));
	interrupt_opening(session);
	LOCKED(&session->lifecycle);
	struct sandbox *sandbox = take_sandbox(session);

	if (!sandbox)
		return 0;
	return session->pool ? pool_give_back(session->pool, sandbox, err)
	                     : sandbox_close(sandbox, err);
}

bool sbx_session_is_open(sbx_session *session)
{
	if (session_check_owner(session, NULL) < 0)
		return false;
	LOCKED(&session->lock);
	return session->sandbox != NULL;
}

void sbx_session_cancel(sbx_session *session)
{
	if (session_check_owner(session, NULL) < 0)
		return;
	LOCKED(&session->lock);
	if (session->queue)
		call_request_cancel(session->queue);
}

int sbx_session_set_screen(sbx_session *session, const sbx_screen *screen, sbx_error *err)
{
	sbx_screen *copy = NULL;

	TRY(session_check_owner(session, err));
	TRY(screen_copy(&copy, screen, err));
	LOCKED(&session->lock);
	sbx_screen_free(session->screen);
	session->screen = copy;
	return 0;
}

int sbx_session_call(sbx_result **out, sbx_session *session, const sbx_request *request,
                     sbx_error *err)
{
	sbx_call *call;

	TRY(sbx_call_start(&call, session, request, err));
	while (!sbx_call_wait(call, -1))
		continue;
	int code = sbx_call_finish(out, call, err);
	sbx_call_free(call);
	return code;
}
