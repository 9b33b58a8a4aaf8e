/*
 * Starting a runtime for a call that has yet to come, in the hope that it is like the last. Any
 * other request ends it, so it has read the very files that a start at the call would read.
 */
#pragma once

#include "agent/run/execution.h"

extern const struct job_kind early_service;

/* The service's context. NULL without memory. */
struct early *early_new(struct arena *arena, struct runner *runner);
/*
 * For each command, before its source is staged. If a runtime has been started for it, this waits
 * for its pause, and makes its jail the execution's. False while it waits.
 */
bool early_claim(struct early *early, struct execution *execution, struct job *job);
/* After a command that could have been served, and after a reset: the next may be like it. */
void early_expect(struct early *early, const struct job *job);
