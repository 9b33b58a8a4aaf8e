/* The Python template, from the agent's side. src/guest/template is the other. */
#pragma once

#include "wire/messages.h"

#include <sys/types.h>

struct agent;

struct template
{
	int socket_fd, log_fd; /* -1 when there is no process */
	pid_t pid;
	bool ready;
	bool vouched;        /* template_can_serve() held, and no request has been served since */
	bool forking;        /* it has an order that it has not answered */
	uint32_t verdict;    /* enum template_state, or 0 if it has said nothing */
	struct buffer log;   /* what it has printed */
	struct buffer names; /* of the modules that a payload's file would shadow in a cold start */
};

int template_start(struct agent *agent, sbx_error *err);
/* Waits until it is ready or has given up. Only a preload that fails is an error. */
int template_await(struct readiness *readiness, struct agent *agent, sbx_error *err);
/* Waits until it has done with its last order. False if that made no process. */
bool template_await_fork(struct template *template);
/* template_guard.c: whether it is ready, and a cold start would load just what it has loaded. */
bool template_can_serve(const struct agent *agent);

/* For agent_wait(). */
void template_hear(struct agent *agent);
void template_read_log(struct template *template);
