/* Who may call, judged by a request's headers. A header that is absent is NULL. */
#pragma once

#include <stdbool.h>

/* Takes no longer for a nearer miss. `token` is not empty. */
bool access_is_token(const char *given, const char *token);
/* Whether an Authorization header carries the token. */
bool access_bears_token(const char *authorization, const char *token);
/* Whether a Host header is localhost or an IP address, which no web page can rebind through DNS. */
bool access_names_no_domain(const char *host);
/* Whether a Content-Type header says JSON, which no web page can send without asking first. */
bool access_is_json(const char *content_type);
/* Whether a Content-Type header names this type, with whatever parameters. */
bool access_has_type(const char *content_type, const char *type);
