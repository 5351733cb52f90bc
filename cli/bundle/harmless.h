/* What of a git folder may come from a stranger: that which cannot make git run a program. */
#pragma once

#include "base/buffer.h"

/* `key` is as `git config --list` spells it. */
bool setting_is_harmless(const char *key, const char *value);
/* `name` is a file in the git folder. The list of a rebase's steps needs todo_disarm too. */
bool state_is_harmless(const char *name);

#define REBASE_TODO "rebase-merge/git-rebase-todo"
/* Copies the list with its commands made comments. Returns whether there were any. */
bool todo_disarm(const struct buffer *todo, struct buffer *out);
