/*
 * Python as a memory image, where there is no template. It is written before any payload has run,
 * into files in memory that are then sealed. So it can outlast a lease. Only payloads read it.
 */
#pragma once

#include "agent/system/pausing.h"
#include "protocol/messages.h"

enum {
	IMAGE_FILE_COUNT = PAUSE_FD_END - PAUSE_FD_INDEX
};

struct image {
	int files[IMAGE_FILE_COUNT]; /* in the order of enum pause_fd, if `has_files` */
	bool has_files, ready;
	struct preloaded_memory preloaded;
};

/* Makes the empty files, for the writer. */
int image_begin(struct image *image, sbx_error *err);
/* Once nothing of the writer is alive: makes it ready, or drops it. */
void image_finish(struct image *image, bool written);
void image_drop(struct image *image);
/* The command that stands in for the interpreter's. It needs all files but the last. */
struct command image_reader(struct arena *arena, const struct plan *plan,
                            const struct command *command);
struct limits image_limits(const struct image *image, const struct plan *plan);
