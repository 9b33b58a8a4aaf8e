/* Opening and resetting. A sandbox in which either fails is beyond use. */
#include "agent/run/lease.h"

#include "agent/boundary/filter.h"
#include "agent/run/early.h"
#include "agent/run/shared.h"
#include "os/fd.h"

struct opening {
	struct job job;
	struct jail *first;  /* it proves that the launcher works */
	struct jail *second; /* for the probe that follows a cold open, or NULL */
	uint32_t landlock_abi;
};

static int begin_open(struct job *job, struct bytes request, sbx_error *err)
{
	struct opening *opening = (struct opening *)job;
	struct runner *runner = job->context;
	bool is_cold = runner->parts.plan->template.argv.count == 0;
	const struct jail_shape shape = {.writable = VOLUMES_OF_RUN};

	(void)request;
	if (storage_renew(runner->storage, err) < 0 ||
	    jail_new(&opening->first, &runner->parts, shape, err) < 0 ||
	    (is_cold && jail_new(&opening->second, &runner->parts, shape, err) < 0) ||
	    filter_compile(&runner->parts.filter, runner->parts.plan->seccomp,
	                   &runner->parts.plan->blocked_syscalls,
	                   runner->parts.plan->wishes.writable_mounts.count > 0, err) < 0)
		return job_fatal(job, err->code);
	return JOB_GOES_ON;
}

static int report(struct opening *opening, sbx_error *err)
{
	const struct runner *runner = opening->job.context;
	const struct plan *plan = runner->parts.plan;
	struct readiness readiness = {.landlock_abi = opening->landlock_abi,
	                              .runtime = plan->runtime,
	                              .storage_dir = plan->storage_dir,
	                              .overlaid = runner->storage->overlaid};

	TRY(template_report(&readiness, runner->parts.template, err));
	for (size_t i = 0; i < plan->grant_count; i++)
		strings_add(&opening->job.arena, &readiness.grants, plan->grants[i].target);
	job_send_message(&opening->job, FRAME_READY, codec_readiness, &readiness);
	return JOB_DONE;
}

static int advance_open(struct opening *opening, sbx_error *err)
{
	struct runner *runner = opening->job.context;

	if (opening->first) {
		int built = jail_await_hello(opening->first, &opening->job, err);

		if (built <= 0)
			return built;
		opening->landlock_abi = opening->first->landlock_abi;
		spares_open(&runner->spares, &opening->first, &opening->second);
	}
	job_wait_for_others(&opening->job);
	return template_is_starting(runner->parts.template) ? JOB_GOES_ON : report(opening, err);
}

static int step_open(struct job *job, sbx_error *err)
{
	int code = advance_open((struct opening *)job, err);

	return code < 0 ? job_fatal(job, code) : code;
}

const struct job_kind open_job = {sizeof(struct opening), begin_open, .step = step_open};

/* Nothing of the last lease may be alive when its files are removed. */
static int step_reset(struct job *job, sbx_error *err)
{
	struct runner *runner = job->context;
	bool no_shells = shells_end(runner, 0, job);

	if (!interpreters_end(runner, job) || !no_shells || job_count_others(job) > 0 ||
	    !shared_end(&runner->parts, job)) {
		job_wait_for_others(job);
		return JOB_GOES_ON;
	}
	close_fd(&runner->tools_fd);
	runner->parts.tools_in_variables = runner->network.is_listening = false;
	spares_renew(&runner->spares);
	saved_tree_drop(&runner->undo.saved);
	if (storage_renew(runner->storage, err) < 0)
		return job_fatal(job, err->code);
	/* Its files are on mounts that are new for each lease. */
	if (runner->parts.plan->runtime.probe_sets_up)
		image_drop(&runner->parts.image);
	early_expect(runner->early, job);
	return job_acknowledge(job);
}

static int begin_reset(struct job *job, struct bytes request, sbx_error *err)
{
	(void)request;
	(void)err;
	job_cancel_others(job);
	return JOB_GOES_ON;
}

const struct job_kind reset_job = {.begin = begin_reset, .step = step_reset};
