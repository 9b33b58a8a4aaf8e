/* The layout of each message. */
#include "protocol/messages.h"

#include "base/path.h"
#include "protocol/network.h"

enum {
	HIGHEST_ERRNO = 4095
};

void codec_number(struct codec *codec, void *message)
{
	codec_u64(codec, message);
}

void codec_terminal_size(struct codec *codec, void *message)
{
	struct terminal_size *size = message;

	codec_u32(codec, &size->rows, UINT16_MAX);
	codec_u32(codec, &size->columns, UINT16_MAX);
}

void codec_readiness(struct codec *codec, void *message)
{
	struct readiness *readiness = message;

	codec_u32(codec, &readiness->landlock_abi, UINT16_MAX);
	codec_bool(codec, &readiness->warm);
	codec_text(codec, &readiness->cold_reason);
	codec_runtime(codec, &readiness->runtime);
	codec_strings(codec, &readiness->grants);
	codec_text(codec, &readiness->storage_dir);
	codec_u32(codec, &readiness->overlaid, VOLUME_BIT(VOLUME_COUNT) - 1);
}

void codec_command(struct codec *codec, void *message)
{
	struct command *command = message;

	codec_strings(codec, &command->argv);
	codec_strings(codec, &command->env);
	codec_text(codec, &command->cwd);
	codec_text(codec, &command->source_path);
	codec_bytes(codec, &command->source);
	codec_u64(codec, &command->timeout_ns);
	codec_u64(codec, &command->slack_ns);
	codec_u64(codec, &command->life_ns);
	codec_u64(codec, &command->cpu_ns);
	codec_u64(codec, &command->output_bytes);
	codec_terminal_size(codec, &command->terminal);
	codec_u32(codec, &command->writable, VOLUME_BIT(VOLUME_COUNT) - 1);
	codec_u32(codec, &command->cell_task, CELL_RESTART);
	codec_u32(codec, &command->interpreter, MAX_INTERPRETERS - 1);
	codec_u64(codec, &command->shell);
	codec_bool(codec, &command->merge_output);
	codec_bool(codec, &command->truncate);
	codec_bool(codec, &command->stores);
	codec_bool(codec, &command->has_stdin);
	codec_bool(codec, &command->input_first);
	codec_bool(codec, &command->input_is_file);
	codec_bool(codec, &command->unlimited);
	codec_bool(codec, &command->watch_sleep);
	codec_bool(codec, &command->undo);
	codec_bool(codec, &command->warm);
	codec_bool(codec, &command->makes_image);
	codec_text(codec, &command->warm_prelude);
}

void codec_outcome(struct codec *codec, void *message)
{
	struct outcome *outcome = message;

	codec_u32(codec, &outcome->termination, SBX_TERMINATION_CANCELLED);
	codec_u32(codec, &outcome->exit_code, UINT8_MAX);
	codec_u32(codec, &outcome->signal_number, HIGHEST_SIGNAL);
	codec_u64(codec, &outcome->wall_ns);
	codec_u64(codec, &outcome->cpu_ns);
	codec_u64(codec, &outcome->peak_bytes);
	codec_u64(codec, &outcome->dropped_bytes);
	codec_bool(codec, &outcome->measured);
	codec_bool(codec, &outcome->warm);
	codec_bool(codec, &outcome->rolled_back);
	codec_bool(codec, &outcome->variables_lost);
	codec_bool(codec, &outcome->disk_full);
	codec_bool(codec, &outcome->oom_killed);
	codec_bool(codec, &outcome->locks_lost);
	codec_bool(codec, &outcome->died_idle);
	codec_u32(codec, &outcome->idle_signal, INT8_MAX);
	codec_u32(codec, &outcome->idle_exit_code, UINT8_MAX);
	codec_u32(codec, &outcome->undone_cells, UINT32_MAX);
	codec_strings(codec, &outcome->denied_hosts);
	codec_u32(codec, &outcome->denial_reason, DENIED_AS_OPAQUE);
	codec_text(codec, &outcome->denial_detail);
}

void codec_transfer(struct codec *codec, void *message)
{
	struct transfer *transfer = message;

	codec_text(codec, &transfer->path);
	codec_u32(codec, &transfer->mode, TRANSFER_TOP);
	codec_strings(codec, &transfer->selection.excludes);
	codec_u32(codec, &transfer->selection.links, LINKS_KEEP);
	codec_u64(codec, &transfer->selection.offset);
	codec_u64(codec, &transfer->selection.size);
	codec_bool(codec, &transfer->selection.has_size);
}

void codec_change(struct codec *codec, void *message)
{
	struct change *change = message;

	codec_u32(codec, &change->kind, CHANGE_REMOVE_TREE);
	codec_text(codec, &change->path);
	codec_text(codec, &change->new_path);
}

void codec_port_wait(struct codec *codec, void *message)
{
	struct port_wait *wait = message;

	codec_u32(codec, &wait->port, UINT16_MAX);
	codec_u64(codec, &wait->timeout_ns);
}

void codec_entry(struct codec *codec, void *message)
{
	struct entry *entry = message;

	codec_u32(codec, &entry->kind, FILE_SPECIAL);
	codec_text(codec, &entry->path);
	codec_text(codec, &entry->link);
	codec_u64(codec, &entry->size);
	codec_u64(codec, &entry->changed_ns);
	codec_u64(codec, &entry->modified_ns);
	codec_u32(codec, &entry->permissions, 07777);
	if (!codec->out)
		codec->malformed |= !path_is_plain(entry->path) || entry->size > INT64_MAX;
}

/* The wire has Linux's numbers. The rest of those below 35 are the same on every system. */
static const struct {
	uint32_t on_wire, here;
} errnos[] = {
	{11, EAGAIN},     {35, EDEADLK},       {36, ENAMETOOLONG}, {38, ENOSYS},
	{39, ENOTEMPTY},  {40, ELOOP},         {61, ENODATA},      {75, EOVERFLOW},
	{84, EILSEQ},     {95, EOPNOTSUPP},    {98, EADDRINUSE},   {104, ECONNRESET},
	{110, ETIMEDOUT}, {111, ECONNREFUSED}, {122, EDQUOT},
};

static void codec_errno(struct codec *codec, uint32_t *value)
{
	uint32_t on_wire = *value;

	for (size_t i = 0; i < ARRAY_SIZE(errnos); i++)
		if (errnos[i].here == *value)
			on_wire = errnos[i].on_wire;
	codec_u32(codec, &on_wire, HIGHEST_ERRNO);
	if (codec->out)
		return;
	*value = on_wire;
	for (size_t i = 0; i < ARRAY_SIZE(errnos); i++)
		if (errnos[i].on_wire == on_wire)
			*value = errnos[i].here;
}

void codec_failure(struct codec *codec, void *message)
{
	struct failure *failure = message;

	codec_u32(codec, &failure->code, -SBX_ETIMEOUT);
	codec_errno(codec, &failure->os_errno);
	codec_text(codec, &failure->message);
	codec_bool(codec, &failure->fatal);
	if (!codec->out)
		codec->malformed |= failure->code == 0;
}
