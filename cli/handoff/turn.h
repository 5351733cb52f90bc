/* One run of the agent in its sandbox, from a prompt to its last word. All of it blocks. */
#pragma once

#include "handoff/narrator.h"
#include "handoff/remote.h"

/* What the verbs that start a turn are told. */
struct turn_options {
    const char *credential, *model_url;
    struct setting_list env;
};

/* clang-format off */
#define TURN_OPTION(base, member) (base) + offsetof(struct turn_options, member), .flag_only = true
#define TURN_SETTINGS(base)                                                                        \
    { "credential", SETTING_TEXT, TURN_OPTION(base, credential), .value_name = "VARIABLE|login",   \
      .help = "The model credential to send, such as ANTHROPIC_API_KEY (default: none)" },         \
    { "model-url", SETTING_TEXT, TURN_OPTION(base, model_url), .value_name = "URL",                \
      .help = "The model API's base URL, as the sandbox reaches it" },                             \
    { "env", SETTING_LIST, TURN_OPTION(base, env), .letter = 'e', .value_name = "KEY=VALUE",       \
      .help = "A variable for the agent; may be repeated" }
/* clang-format on */

struct turn {
    struct setting_list env;
    const char *model_url;
    const char *login; /* the content of the agent's sign-in file, or NULL */
};

/* Reads the credential that was named, and no other. Sends nothing. */
int turn_prepare(const struct agent *agent, const struct turn_options *options, struct arena *arena,
                 struct turn *out, struct error *err);
/* Leaves the agent running. ERR_CONFLICT if it is at work already. */
int turn_start(const struct remote *remote, const struct turn *turn, const char *prompt,
               struct error *err);

#define TURN_UNDER_WAY (-1)

/*
 * Prints each line of what the agent has said and done, until its turn ends or, unless that
 * is 0, `patience_s` passes. `*status` is the agent's exit status, or TURN_UNDER_WAY.
 */
int turn_follow(const struct remote *remote, int patience_s, const struct audience *audience,
                int *status, struct error *err);
