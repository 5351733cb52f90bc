/* Shared by the files of this folder. None of it blocks. */
#pragma once

#include "session/session.h"

enum {
    SMALL_READ = 16 * 1024
};

/* What became of trying to take the next frame. */
enum step {
    STEP_TAKEN,
    STEP_NEEDS_INPUT,
    STEP_MUST_WAIT
};

/* Reads what there is, and says whether there was any. */
bool session_fill(struct session *session);
/* The first frame in the input and its size: 1, 0 while it is incomplete, or -1. */
int session_peek(struct session *session, struct arena *arena, const Guest__Request **request,
                 size_t *size, struct error *err);
bool request_is_follow_up(const Guest__Request *request);

void session_queue(struct session *session, const Guest__Reply *reply);
void session_queue_fault(struct session *session, const struct error *failure);
/* Writes what the socket takes. */
void session_flush(struct session *session);
/* The same with `tail` behind what is queued. Returns what is left of it. */
struct bytes session_flush_with(struct session *session, struct bytes tail);

/* Queues the last reply, and forgets the request. */
void session_conclude(struct session *session, const struct error *failure);
/* Does all that can be done now, which may free the session. */
void session_serve(struct session *session);
