/* A cell's result, in the terms of Jupyter. */
#pragma once

#include "base/arena.h"
#include "frontend/common/json.h"

/* One of sbx_result_display(), as an object. NULL without memory. */
json_t *notebook_bundle(const char *display);
/* What the cell raised, or else how it ended badly. It has no name if the cell succeeded. */
sbx_exception notebook_error(struct arena *arena, const sbx_result *result);
