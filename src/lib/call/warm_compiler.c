/* The frames of a warm compiler's job. Whatever is unexpected ends it. */
#include "lib/call/warm_compiler.h"

#include <stdlib.h>

enum {
	MAX_ANSWER_BYTES = 256 << 10
};

void warm_compiler_start(struct warm_compiler *compiler, struct channel *channel, uint32_t job_id,
                         const struct command *command)
{
	struct command started = *command;

	started.has_stdin = started.unlimited = true;
	started.output_bytes = MAX_ANSWER_BYTES;
	compiler->job_id = job_id;
	compiler->started = compiler->ending = false;
	message_send(channel, FRAME_START, job_id, codec_command, &started);
}

static void send_question(struct warm_compiler *compiler, struct channel *channel)
{
	if (!compiler->started || compiler->ending || compiler->question.size == 0)
		return;
	channel_add(channel, FRAME_STDIN, compiler->job_id,
	            (struct bytes){compiler->question.data, compiler->question.size});
	buffer_free(&compiler->question);
}

void warm_compiler_ask(struct warm_compiler *compiler, struct channel *channel,
                       struct bytes question)
{
	buffer_free(&compiler->answer);
	buffer_free(&compiler->question);
	buffer_add(&compiler->question, question.data, question.size);
	compiler->is_asked = true;
	send_question(compiler, channel);
}

void warm_compiler_take(struct warm_compiler *compiler, struct channel *channel,
                        const struct frame *frame)
{
	bool is_expected =
		compiler->is_asked && compiler->answer.size + frame->body.size < MAX_ANSWER_BYTES;

	if (frame_ends_job(frame->type)) {
		compiler->job_id = 0;
	} else if (frame->type == FRAME_STARTED) {
		compiler->started = true;
		send_question(compiler, channel);
	} else if (frame->type == FRAME_READABLE) {
		channel_add(channel, FRAME_READ, compiler->job_id, (struct bytes){0});
	} else if (frame->type == FRAME_STDOUT && is_expected) {
		buffer_add(&compiler->answer, frame->body.data, frame->body.size);
	} else if (frame->type == FRAME_STDOUT || frame->type == FRAME_STDERR) {
		warm_compiler_end(compiler, channel);
	}
	/* The call that is reading may be another, and about to end. */
	channel_flush(channel, NULL);
}

bool warm_compiler_answer(uint32_t *exit_code, struct bytes *messages,
                          const struct warm_compiler *compiler)
{
	const char *text = buffer_text(&compiler->answer);
	char *end;

	if (compiler->ending || (text[0] != '0' && text[0] != '1') || text[1] != ' ')
		return false;
	size_t size = strtoul(text + 2, &end, 10);
	if (*end != '\n' || size != compiler->answer.size - (size_t)(end + 1 - text))
		return false;
	*exit_code = (uint32_t)(text[0] - '0');
	*messages = (struct bytes){end + 1, size};
	return true;
}

void warm_compiler_end(struct warm_compiler *compiler, struct channel *channel)
{
	if (compiler->job_id && !compiler->ending)
		channel_add(channel, FRAME_CANCEL, compiler->job_id, (struct bytes){0});
	compiler->ending = true;
	compiler->is_asked = false;
	/* A failure shows again at the next read. */
	channel_flush(channel, NULL);
}

void warm_compiler_clear(struct warm_compiler *compiler)
{
	buffer_free(&compiler->question);
	buffer_free(&compiler->answer);
	*compiler = (struct warm_compiler){0};
}
