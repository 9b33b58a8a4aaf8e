/* The table of launchers. */
#include "agent/launcher/launcher.h"

#include "agent/agent.h"
#include "agent/diagnose.h"
#include "base/fd.h"

enum {
	LOG_BYTES = 64 << 10,
	QUOTED_BYTES = 1500
};

const struct launcher *launcher_find(enum launcher_kind kind)
{
	static const struct launcher *const launchers[LAUNCHER_COUNT] = {
		[LAUNCHER_CELL] = &native_launcher,
		[LAUNCHER_BUBBLEWRAP] = &bubblewrap_launcher,
		[LAUNCHER_NSJAIL] = &nsjail_launcher,
		[LAUNCHER_PLAIN] = &plain_launcher,
	};

	return launchers[kind];
}

int launcher_explain(const struct agent *agent, const struct cell *cell, sbx_error *err)
{
	AUTO_BUFFER log = {0};

	if (cell->log_fd < 0)
		return fail(err, SBX_ESANDBOX, "the sandbox's init died as it started");
	if (lseek(cell->log_fd, 0, SEEK_SET) == 0)
		fd_read_all(&log, cell->log_fd, LOG_BYTES);
	while (log.size > 0 && log.data[log.size - 1] == '\n')
		buffer_truncate(&log, log.size - 1);
	error_format(err, SBX_ESANDBOX, 0, "'%s' could not start the sandbox: %s",
	             agent->plan.launcher_path,
	             log.size ? buffer_tail(&log, QUOTED_BYTES) : "it ended without a word");
	diagnose_launcher(buffer_text(&log), err);
	return SBX_ESANDBOX;
}
