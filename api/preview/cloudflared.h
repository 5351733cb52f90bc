/* One cloudflared process, which relays a quick tunnel to a slug on this API. */
#pragma once

#include <sys/types.h>

#include "core/app.h"

/* Zeroed, it is not running. */
struct cloudflared {
    pid_t pid;
    int output;
    char line[512]; /* the one being read */
    size_t line_len;
    char url[256];        /* empty until it has announced one */
    char last_words[256]; /* UTF-8 */
};

/* It dies with the calling thread. */
int cloudflared_start(struct cloudflared *process, const struct api_settings *settings,
                      const char *slug, struct error *err);
/* Reads what `output` has, without blocking. False once the process has ended. */
bool cloudflared_listen(struct cloudflared *process);
/* Accepts one that is not running. */
void cloudflared_stop(struct cloudflared *process);
