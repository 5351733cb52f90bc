/* Feeds a descriptor to a command, one call at a time, beside the command's output stream. */
#pragma once

#include "client/envd.h"

struct input {
    struct envd envd; /* on a connection of its own */
    int fd;           /* -1 once there is nothing more to send */
    bool is_pty;
    bool is_busy; /* a call is in flight */
    char *request;
    struct exchange exchange;
};

void input_init(struct input *input, const struct envd *envd, int fd, bool is_pty);
void input_release(struct input *input, CURLM *transfers);

/* Whether the descriptor is worth polling now. */
bool input_wants_more(const struct input *input);
/* Reads once, and adds the call that sends those bytes, or their end, to `transfers`. */
int input_send(struct input *input, json_int_t pid, CURLM *transfers, struct error *err);
/* For when that call has ended. That the command no longer reads is no failure. */
int input_sent(struct input *input, CURLM *transfers, CURLcode result, struct error *err);
