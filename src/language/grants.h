/* What a local sandbox can read of the host. runtime_grant() adds to it between these two. */
#pragma once

#include "language/language.h"

/* The config's paths and mounts, and what every program needs. */
int grants_begin(struct runtime *runtime, sbx_error *err);
/* Orders the grants, drops what another covers, and refuses what cannot be mounted safely. */
int grants_finish(struct runtime *runtime, sbx_error *err);
