/* Planning the virtual environment that src/guest/image_environment.py then writes. */
#include "language/python_image.h"

void python_image_prepare(struct runtime *runtime)
{
	const char *environment = runtime->plan->places[PLACE_ENV];

	if (runtime->config->skip_environment_setup) {
		runtime->executable = "python3";
		return;
	}
	runtime->executable = runtime_path(runtime, PLACE_ENV, "bin/python");
	runtime_add_path(runtime, runtime_path(runtime, PLACE_ENV, "bin"));
	runtime_set_env(runtime, "VIRTUAL_ENV", environment);
	STRINGS_ADD(runtime->arena, &runtime->probe, "python3",
	            runtime_add_guest(runtime, "image_environment.py"), environment,
	            runtime_add_guest(runtime, "pip_command.py"),
	            runtime_add_guest(runtime, "spare_pip/pip.py"));
}
