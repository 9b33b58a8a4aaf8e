/* The native launcher, which makes the kernel's calls itself. They are in src/agent/boundary. */
#include "agent/launcher/launcher.h"

#include "agent/boundary/namespaces.h"
#include "agent/boundary/root.h"

static int open_native(struct launch_context *context, sbx_error *err)
{
	struct plan *plan = context->plan;

	TRY(root_build("/tmp", &context->mounts, plan, context->storage_path, err));
	TRY(root_enter(err));
	for (size_t i = 0; i < plan->layer_count; i++)
		plan->layers[i].source = plan->layers[i].target;
	return namespaces_begin(&context->base_ns_fd, plan, err);
}

static int new_storage(int *root_fd, struct launch_context *context, sbx_error *err)
{
	return namespaces_new_storage(root_fd, context->base_ns_fd, !context->storage_path, err);
}

static int show_storage(struct launch_context *context, sbx_error *err)
{
	return namespaces_bind_volumes(&context->mounts, context->plan, err);
}

static int launch(struct launch_context *context, struct jail_shape shape, struct launch_fds fds,
                  sbx_error *err)
{
	return namespaces_start_jail(&context->mounts, context->plan, shape, fds.control_fd, err);
}

static int enter_template_view(const struct launch_context *context)
{
	return namespaces_enter_template_view(context->base_ns_fd, context->plan);
}

const struct launcher native_launcher = {
	.name = "native",
	.confines = true,
	.shares_user_namespace = true,
	.spare_jails = 2,
	.open = open_native,
	.new_storage = new_storage,
	.show_storage = show_storage,
	.launch = launch,
	.enter_template_view = enter_template_view,
};
