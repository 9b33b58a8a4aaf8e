/* What can be told of a C++ source without compiling it. */
#pragma once

#include "base/arena.h"

/* The standard headers that it includes before it says anything else. In doubt, fewer. */
struct strings cpp_source_first_headers(struct arena *arena, struct bytes source);
/* Whether it seems to declare an array outside a function, or a static one inside. */
bool cpp_source_has_static_array(struct arena *arena, struct bytes source);
