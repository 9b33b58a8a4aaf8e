/* The steps that bring a new or a reset sandbox into use. */
#include "lib/steps/steps.h"

#include "lib/snapshot/project.h"

static int install_configured(sbx_call *call)
{
	if (call->request->action == ACTION_RESET)
		return 0;
	return install_libraries(call, &call->sandbox->config->libraries, NULL);
}

static int make_image(sbx_call *call)
{
	return warm_make_image(call, install_configured);
}

/* A template that is ready has already shown that the interpreter starts. */
static int probe(sbx_call *call)
{
	const struct sandbox *sandbox = call->sandbox;
	bool is_proven = call->request->action == ACTION_RESET || sandbox->readiness.warm;

	return is_proven && !sandbox->plan.runtime.probe_sets_up ? make_image(call)
	                                                         : runtime_probe(call, make_image);
}

static int wire(sbx_call *call)
{
	return network_wire(call, probe);
}

static int fill_volumes(sbx_call *call)
{
	struct sandbox *sandbox = call->sandbox;

	json_decref(sandbox->applied);
	sandbox->applied = sandbox->base ? json_deep_copy(sandbox->base->applied) : NULL;
	return snapshot_copy_in(call, wire);
}

/* Other sandboxes would run what this one wrote. Its mounts are accepted, and nothing has run. */
static int guard_cache(sbx_call *call)
{
	if (call->sandbox->deployment.exposes_cache && cache_give_up() < 0)
		return fail(
			&call->error, SBX_EINVAL,
			"{writable_mounts} overlaps the cache of compilers, which only a file in "
			"your home directory can turn off; make that writable, or move the cache "
			"with XDG_CACHE_HOME");
	return fill_volumes(call);
}

static int take_readiness(sbx_call *call, const struct frame *frame)
{
	struct sandbox *sandbox = call->sandbox;

	if (frame->type != FRAME_READY)
		return exchange_unexpected(call);
	TRY(message_read(&sandbox->readiness, codec_readiness, frame->body, &sandbox->arena,
	                 &call->error));
	sandbox->plan.runtime = sandbox->readiness.runtime;
	return 1;
}

int step_prepare(sbx_call *call)
{
	static const struct exchange_kind starting = {.take = take_readiness};

	exchange_begin(call, &starting, FRAME_OPEN, codec_plan, &call->sandbox->plan, guard_cache);
	return 0;
}

int step_reset(sbx_call *call)
{
	TRY(project_renew(&call->sandbox->base, &call->error));
	builds_clear(&call->sandbox->builds);
	warm_compiler_clear(&call->sandbox->warm_compiler);
	runtimes_clear(&call->sandbox->other_runtimes);
	call->sandbox->disk_full = false;
	exchange_begin(call, &exchange_acknowledged, FRAME_RESET, NULL, NULL, fill_volumes);
	return 0;
}

int step_ping(sbx_call *call)
{
	return exchange_ping(call, NULL);
}
