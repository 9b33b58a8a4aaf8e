/* What the screen knows of each language: its comments, its strings and its ways to import. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

struct syntax;

/* SBX_ELANGUAGE if there is no such language. */
int syntax_find(const struct syntax **out, const char *language, sbx_error *err);
/* The code without a byte order mark or comments, and with plain line ends. */
int syntax_strip_comments(struct buffer *out, const struct syntax *syntax, struct bytes code,
                          sbx_error *err);
/* Appends a pattern for the imports of a module and of the modules below it. */
void syntax_add_import_pattern(struct buffer *pattern, const struct syntax *syntax,
                               const char *module);
