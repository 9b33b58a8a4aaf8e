/* The Python that a local sandbox runs: the host's, behind a virtual environment of its own. */
#pragma once

#include "language/language.h"

/* Sets runtime->executable, and says in the plan what a template would read at start-up. */
int python_env_prepare(struct runtime *runtime, sbx_error *err);
