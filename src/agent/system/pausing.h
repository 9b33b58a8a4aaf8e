/*
 * A runtime can be started before its call has come, and pause just before it reads its program.
 * It is a payload like any other. It only begins with a few more descriptors, which it closes.
 */
#pragma once

#include <stdint.h>

/* The files of src/guest that pause have these numbers too. */
enum pause_fd {
	PAUSE_FD_PAUSED = 4, /* a pipe, to which it writes a byte */
	PAUSE_FD_GO,    /* a pipe, which then gives a byte, the path of a prelude, and its end */
	PAUSE_FD_INDEX, /* this and the next are the two files of a memory image */
	PAUSE_FD_PAGES,
	PAUSE_FD_NOTES, /* where the image's writer puts a struct preloaded_memory */
	PAUSE_FD_END,
	PAUSE_FD_COUNT = PAUSE_FD_END - PAUSE_FD_PAUSED
};

/* What preloading has mapped. Each call's limits are raised by that. */
struct preloaded_memory {
	uint64_t address_space_bytes, data_bytes;
};

/* In a process that is locked down: takes them from the gate, with the size of its stack. */
int pausing_adopt(int gate_fd);
