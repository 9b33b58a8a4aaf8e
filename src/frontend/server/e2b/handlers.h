/* What serves each route. One that succeeds has made the reply. */
#pragma once

#include "frontend/server/e2b/request.h"

typedef int e2b_handler(struct e2b_request *request, sbx_error *err);

/* lifecycle.c */
e2b_handler e2b_create, e2b_connect, e2b_describe, e2b_set_timeout, e2b_kill, e2b_fork, e2b_health;
/* listings.c */
e2b_handler e2b_list_sandboxes, e2b_list_snapshots;
/* snapshots.c */
e2b_handler e2b_create_snapshot, e2b_delete_snapshot;
/* transfers.c */
e2b_handler e2b_download, e2b_upload;
/* filesystem.c */
e2b_handler e2b_stat, e2b_list_directory, e2b_make_directory, e2b_move, e2b_remove;
/* commands.c. The last one is called for each message, and makes no reply. */
e2b_handler e2b_start, e2b_attach, e2b_list_processes, e2b_send_input, e2b_close_input,
	e2b_send_signal, e2b_resize, e2b_stream_input;
/* contexts.c */
e2b_handler e2b_create_context, e2b_list_contexts, e2b_restart_context, e2b_remove_context;
/* execute.c */
e2b_handler e2b_execute;
