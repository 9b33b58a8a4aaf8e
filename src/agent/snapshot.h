/* The writable places as they were before a test case, so that what it did can be undone. */
#pragma once

#include "agent/storage.h"

struct snapshot;

/* `places` is PLACE_BITs. */
int snapshot_take(struct snapshot **out, const struct storage *storage, uint32_t places,
                  sbx_error *err);
/* Can be done any number of times. Its work grows with the number of files, not of cases. */
int snapshot_restore(struct snapshot *snapshot, sbx_error *err);
/* Frees *snapshot, if there is one, and makes it NULL. */
void snapshot_drop(struct snapshot **snapshot);
