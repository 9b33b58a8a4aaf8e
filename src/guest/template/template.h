/* The extension that makes an interpreter the template. It links no library, so any CPython can
 * load it. */
#pragma once

#include <Python.h>

#include "agent/system/pausing.h"

#include <stdbool.h>

#define AUTO_OBJECT __attribute__((cleanup(object_release))) PyObject

static inline void object_release(PyObject **object)
{
	Py_DecRef(*object);
}

/*
 * server.c: greets the agent and forks on its orders. Returns only in a child that is locked down.
 */
void server_run(const char *names, size_t size);
_Noreturn void server_refuse(bool import_failed);
/* Raises each child's memory limits by what preloading has mapped. */
void server_exempt_memory(struct preloaded_memory preloaded);
struct preloaded_memory server_preloaded_memory(void);

/* image.c. The parent ends as its child does. */
void image_go_on_in_fork(void);
/* Returns only in a process that was made of the image. */
void image_write(const char *guest_dir);

/* input.c: the first in the template, the second in a child. -1 has set an exception. */
int input_prepare(void);
int input_choose(void);

/* script.c. Call this last of all before the script is to run. -1 has set an exception. */
int script_watch(void);
/* Whether the script is known to have returned, which makes the exit status 0. */
bool script_returned(void);

/* finish.c. Those that return -1 have set an exception. */
int finish_register(void);
/* In the template, last thing before it serves. */
int finish_freeze(void);
/* In a child. */
int finish_arm(void);
void finish_always_finalize(void);
/* Goes through the checks of an exit, to no effect. */
void finish_rehearse(void);

/* rehearsal.c: in a child that has nothing else to do yet. */
void rehearsal_run(void);
