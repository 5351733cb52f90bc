/* Short exchanges of frames on non-blocking sockets. Nothing here blocks. */
#pragma once

#include "guest.pb-c.h"
#include "wire/frame.h"

/* Far above any answer that the node asks a guest for. */
#define DIALOGUE_MAX_REPLY (64 * KIB)

/* Writes and consumes `outbox`. Returns 1 once it is empty, 0 if the socket is full, or -1. */
int dialogue_send(int fd, struct buffer *outbox, struct error *err);

/*
 * Gathers one frame in `inbox`, reading no byte past it. Returns 1 with the frame's body, which is
 * valid until the next call; 0 if more has to come; or -1.
 */
int dialogue_receive(int fd, struct buffer *inbox, size_t max_len, struct bytes *body,
                     struct error *err);

/* The same for a guest's reply, which lives in `arena`. Its fault is left to the caller. */
int dialogue_receive_reply(int fd, struct buffer *inbox, struct arena *arena, Guest__Reply **reply,
                           struct error *err);

/* Queues a request that is known to be small. */
void dialogue_queue(struct buffer *outbox, const Guest__Request *request);
void dialogue_queue_greeting(struct buffer *outbox, const char *secret, bool as_node);

/* A guest's words, made fit for a log: short, UTF-8 and free of control characters. */
struct guest_words {
    char text[256];
};

struct guest_words guest_words(const char *untrusted);
