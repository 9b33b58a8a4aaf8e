/* The sandbox's root directory. */
#pragma once

#include "agent/boundary/mounts.h"

/* Builds it over `site`, and goes there. `storage_path` is NULL unless that is to be at /tmp. */
int root_build(const char *site, const struct mounts *mounts, const struct plan *plan,
               const char *storage_path, sbx_error *err);
/* After that: leaves the host's root for good. */
int root_enter(sbx_error *err);
