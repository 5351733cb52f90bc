/*
 * One connection to the control port, and the request under way on it.
 *
 * A handler fills `reply` and returns, which ends the request, unless it first passes the request
 * on with session_defer, session_wait or session_lend. Nothing here frees a session under its
 * caller: writing, closing and the next request all wait for the loop's next turn.
 */
#pragma once

#include "base/buffer.h"
#include "guest.pb-c.h"
#include "wire/message.h"
#include "workers.h"

struct session;
LIST_HEAD(session_list, session);

typedef int request_handler(struct session *session, const Guest__Request *request,
                            struct error *err);

enum rank {
    RANK_STRANGER = 1,
    RANK_CLIENT,
    RANK_NODE
};

/* A request that goes on in the loop. Each member may be NULL. */
struct deferral {
    /* Called when all was written. May send or finish, and says whether it did. */
    bool (*produce)(struct session *session);
    void (*ack)(struct session *session, const Guest__Ack *ack);
    /* The client has cancelled, or its connection is `broken`. The session finishes the request. */
    void (*abandon)(struct session *session, bool broken);
};

struct session {
    struct guest *guest;
    enum rank rank;
    bool last_request; /* the connection is closed after this one */

    /* These last as long as the request. */
    struct arena arena;
    const Guest__Request *request;
    Guest__Reply reply; /* the last one */
    void *state;        /* the deferral's own */

    /* Private. */
    LIST_ENTRY(session) link, wait_link;
    struct source socket;
    struct timer turn, greeting;
    struct buffer in, out;
    const struct deferral *deferral;
    struct task task;
    request_handler *lent_to;
    bool hung_up; /* nothing more can be read */
    bool evicted;
};

/* Takes the socket. */
void session_open(struct guest *guest, int fd);
/* Closes all but `kept`, as if their clients had cancelled. */
void session_evict_others(struct session *kept);

/* Queues a reply with `more` set. */
void session_send(struct session *session, Guest__Reply *reply);

void session_defer(struct session *session, const struct deferral *deferral, void *state);
/* Asks for a call of `produce`. */
void session_wake(struct session *session);
/* Ends a deferred request with `reply`, or with `failure` if that is not NULL. */
void session_finish(struct session *session, const struct error *failure);

/* Defers the request until session_finish_all is called on the list. */
void session_wait(struct session *session, struct session_list *waiters);
void session_finish_all(struct session_list *waiters, const struct error *failure);

/* Gives up the socket, and what was read past the request. No reply is sent. */
int session_take_socket(struct session *session, struct buffer *unread);

/*
 * Runs `handler` on a worker, which has the session to itself, may block, and touches nothing else
 * of the loop's. It uses only the functions below, which fail with ERR_CLOSED or ERR_CANCELLED.
 */
int session_lend(struct session *session, request_handler *handler, struct error *err);
/* Sends a reply with `more` set. */
int session_stream(struct session *session, Guest__Reply *reply, struct error *err);
/* The same for a `data` reply, without copying it. */
int session_stream_data(struct session *session, struct bytes data, struct error *err);
/* Passes the bytes of each Chunk to `take`, up to the last one. */
typedef int chunk_taker(const void *context, struct bytes data, struct error *err);
int session_take_chunks(struct session *session, chunk_taker *take, const void *context,
                        struct error *err);
/* Waits until `fd` is readable. */
int session_await(struct session *session, int fd, struct error *err);
