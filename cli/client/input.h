/* Feeds a descriptor to a command, beside the stream of its output. Nothing here blocks. */
#pragma once

#include "client/envd.h"

struct input {
    struct envd envd; /* on a connection of its own */
    CURLM *transfers;
    int fd; /* -1 once there is nothing more to read */
    bool is_pty;
    bool must_close;                 /* the command has yet to hear of the end */
    struct buffer unsent;            /* whole frames */
    int64_t end_every_ms, end_again; /* for a terminal, once the descriptor has ended */

    /* The call in flight, if any. */
    enum {
        INPUT_IDLE,
        INPUT_SENDING,
        INPUT_WAITING,
        INPUT_CLOSING
    } state;
    struct exchange exchange;
    struct buffer opening;
    int64_t deadline;
};

void input_init(struct input *input, const struct envd *envd, CURLM *transfers, int fd,
                bool is_pty);
void input_release(struct input *input);

/* Whether the descriptor is worth polling now. */
bool input_wants_more(const struct input *input);
/* Call when it is readable. */
int input_read(struct input *input, struct error *err);
/* Starts, wakes or ends a call as needed. Call before each round of `transfers`. */
void input_advance(struct input *input, json_int_t pid);
/* Call when its transfer has ended. That the command no longer reads is no failure. */
int input_finish_call(struct input *input, CURLcode result, struct error *err);
