/* The agents' transcripts on this machine. */
#pragma once

#include "handoff/agent.h"

#define CONVERSATION_ID_LEN 36 /* a UUID */
#define MAX_TRANSCRIPT_LEN (1024 * MIB)

struct conversation {
    const struct agent *agent;
    const char *id;
    const char *path;   /* of its transcript */
    const char *folder; /* where it was held, without links */
};

struct conversation_query {
    const struct agent *agent; /* NULL: any */
    const char *id;            /* NULL: the one that is calling us, or else the newest */
    const char *top;           /* without an id, it must have been held in or below this */
};

bool conversation_id_is_valid(const char *id);
int conversation_find(const struct conversation_query *query, struct arena *arena,
                      struct conversation *out, struct error *err);
/* Its whole lines, since the agent may be writing the next. */
int conversation_read(const struct conversation *conversation, struct buffer *out,
                      struct error *err);
/* Saves a copy under a new id, which it returns, so that no transcript changes. NULL on failure. */
const char *conversation_import(const struct conversation *original, const struct buffer *text,
                                struct arena *arena, struct error *err);
