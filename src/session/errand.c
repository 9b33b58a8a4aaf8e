/* Opening and closing as pollable calls. They may run an engine's client or wait for a pool, so
 * each has a thread. */
#include "session/call.h"

#include "base/fd.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct errand {
	pthread_t thread;
	int cancel_fd;
};

static void log_line(void *context, const char *line)
{
	sbx_call *call = context;
	AUTO_BUFFER text = {0};
	LOCKED(&call->session->lock);

	buffer_printf(&text, "%s\n", line);
	call_emit(call, SBX_STREAM_LOG, (struct bytes){text.data, text.size});
	call_wake(call);
}

static void *run(void *context)
{
	sbx_call *call = context;
	const struct progress progress = {call->errand->cancel_fd, log_line, call};
	int code = call->request->action == ACTION_OPEN
	                   ? session_open(call->session, &progress, &call->error)
	                   : sbx_session_close(call->session, &call->error);
	LOCKED(&call->session->lock);

	call->code = code;
	call->over = true;
	call_wake(call);
	return NULL;
}

int thread_start(pthread_t *thread, void *(*body)(void *), void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failed = pthread_create(thread, NULL, body, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = failed;
	return failed ? -1 : 0;
}

int errand_start(sbx_call *call, sbx_error *err)
{
	struct errand *errand = malloc(sizeof(*errand));

	if (!errand)
		return fail_memory(err);
	call->errand = errand;
	errand->cancel_fd = fd_above_stdio(eventfd(0, EFD_CLOEXEC));
	if (errand->cancel_fd >= 0 && thread_start(&errand->thread, run, call) == 0)
		return 0;
	int code = fail_errno(err, SBX_ESANDBOX, "start a thread for the session");
	errand_free(errand, false);
	call->errand = NULL;
	return code;
}

void errand_cancel(struct errand *errand)
{
	eventfd_write(errand->cancel_fd, 1);
}

void errand_free(struct errand *errand, bool owned)
{
	if (owned) {
		errand_cancel(errand);
		pthread_join(errand->thread, NULL);
	}
	close_fd(&errand->cancel_fd);
	free(errand);
}
