/*
 * A compiler that stays between calls, as a started process that the session does not list. It is
 * as untrusted as a payload, and ends with its lease. src/guest/WarmCompiler.java has the format
 * of questions and answers.
 */
#pragma once

#include "protocol/channel.h"
#include "protocol/messages.h"

struct warm_compiler {
	uint32_t job_id; /* 0 while there is none */
	bool started, ending;
	bool is_asked;  /* and its answer has yet to be taken */
	bool is_wanted; /* the lease has compiled something that it could have */
	struct buffer question, answer;
};

void warm_compiler_start(struct warm_compiler *compiler, struct channel *channel, uint32_t job_id,
                         const struct command *command);
/* The question fits a frame. */
void warm_compiler_ask(struct warm_compiler *compiler, struct channel *channel,
                       struct bytes question);
/* Takes a frame of its job. */
void warm_compiler_take(struct warm_compiler *compiler, struct channel *channel,
                        const struct frame *frame);
/* False until a whole answer has come. The messages last until the next question. */
bool warm_compiler_answer(uint32_t *exit_code, struct bytes *messages,
                          const struct warm_compiler *compiler);
/* Has the agent end it. Its job_id is 0 once nothing of it is alive. */
void warm_compiler_end(struct warm_compiler *compiler, struct channel *channel);
/* Forgets it, when a reset or a close is about to end it. */
void warm_compiler_clear(struct warm_compiler *compiler);
