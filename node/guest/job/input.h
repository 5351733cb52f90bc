/* A job's input: a bounded queue before its pipe or terminal. */
#pragma once

#include "session/session.h"

struct input {
    struct source pipe;
    struct buffer queue;
    bool closing;                /* once the queue is empty */
    struct session_list waiters; /* for room */
    struct sender *senders;      /* most recent first */
    size_t sender_count;
};

/* Takes `fd`, which is -1 for a job without input. */
void input_init(struct input *input, struct loop *loop, int fd);
/* Drops the queue. Repeats of what was accepted before still succeed. */
void input_shut(struct input *input);
void input_release(struct input *input);

/* May defer the session's request. */
int input_accept(struct input *input, struct session *session, const Guest__Input *request,
                 struct error *err);
