/* All that differs between the coding agents, as one row each. */
#pragma once

#include "base/buffer.h"
#include "client/json.h"

struct credential {
    const char *name;     /* its variable here */
    const char *variable; /* and in the sandbox, if that is another */
};

struct agent {
    const char *name; /* also its program */
    const char *title;
    const char *home_variable, *home; /* the latter is the default, within $HOME */
    const char *session_variable;     /* by which it tells its tools which conversation this is */
    const char *transcripts;          /* a glob within its home */
    const char *login_file;           /* likewise within */
    struct credential credentials[4];
    /* For sh. $1 is the conversation's id, $2 the model's URL or "", and stdin the prompt. */
    const char *resume;

    /* The folder in which the conversation was held, if this line of its transcript says. */
    const char *(*folder_of)(const json_t *line);
    /* Where, within its home, it looks for a conversation that is held in `folder`. */
    const char *(*transcript_path)(const char *folder, const char *id, struct arena *arena);
    /* Appends what a person wants to know of one line of its output. */
    void (*narrate)(const json_t *event, struct buffer *out);
};

/* Ended by a row without a name. */
extern const struct agent agents[];

/* NULL on failure. */
const struct agent *agent_find(const char *name, struct error *err);
/* On this machine. */
const char *agent_home(const struct agent *agent, struct arena *arena);
