/* What sessions need of a screen beyond the public functions. */
#pragma once

#include "base/error.h"

/* The copy of NULL is NULL. */
int screen_copy(sbx_screen **out, const sbx_screen *screen, sbx_error *err);
/*
 * SBX_ERESTRICTED if an installer's argument names a restricted module, whatever its version,
 * extras or letter case. A NULL screen restricts nothing.
 */
int screen_check_library(const sbx_screen *screen, const char *requirement, sbx_error *err);
