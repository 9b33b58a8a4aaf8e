/*
 * verl wraps a Python solution that is a function in a program that begins with the same imports
 * every time. Such programs get a pool of their own, whose interpreter has done those imports.
 */
#pragma once

#include "base/arena.h"

/* Whether the source does nothing but import those modules, in their order, until it has them. */
bool wrapper_begins(struct bytes source);
/* Adds them to "preload". */
int wrapper_preload(sbx_config *config, sbx_error *err);
