/* From sudo's command line and environment to the command that it stands for. */
#pragma once

#include "account.h"
#include "guest.pb-c.h"

enum sudo_action {
    SUDO_RUN,
    SUDO_VALIDATE, /* -v */
    SUDO_LIST,     /* -l */
    SUDO_FORGET,   /* -k or -K with no command */
    SUDO_HELP,
    SUDO_VERSION,
};

struct sudo_command {
    enum sudo_action action;
    Guest__Start start; /* argv, env, user, and cwd where "" is the present one */
};

/* The result borrows from `argv`, `environ` and `arena`. */
int sudo_parse(int argc, char **argv, struct sudo_command *out, struct arena *arena,
               struct error *err);
