/* Requests that are there together, and would compile the same thing, compile it once. */
#pragma once

#include "frontend/server/queue.h"
#include "frontend/server/submission.h"

struct sharing {
	pthread_mutex_t lock;
	LIST_HEAD(, sharer) sharers;
	size_t held_bytes; /* of all builds */
};

/* One request, from before it enters the queue until it has its answer. */
struct sharer {
	LIST_ENTRY(sharer) link;
	const struct submission *submission;
	uint64_t digest;
	struct shared_build *build; /* NULL if it has nothing to share */
};

/* Joins those with the same source, files and options, or else becomes the first of its kind. */
int sharing_join(struct sharer *sharer, struct sharing *sharing,
                 const struct submission *submission, sbx_error *err);
/* The build goes with its last sharer. Also for a zeroed one. */
void sharing_leave(struct sharer *sharer, struct sharing *sharing);
/* Where the others wait while the first compiles; NULL for a zeroed sharer. */
enum gate *sharing_gate(const struct sharer *sharer);
/* Takes over the result of a "compile_only" run, unless builds take too much memory already. */
void sharing_offer(struct sharer *sharer, struct sharing *sharing, sbx_result **result);
/* What has been offered, which lasts until the sharer leaves; or NULL. */
const sbx_result *sharing_result(const struct sharer *sharer, struct sharing *sharing);
