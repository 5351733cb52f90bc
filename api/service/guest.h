/*
 * Requests to a sandbox's guest (guest.proto), one at a time, over pooled links. A guest is not
 * trusted: its replies are bounded, and it cannot pass its faults off as the node's.
 */
#pragma once

#include "core/link_pool.h"
#include "guest.pb-c.h"
#include "service/link.h"
#include "wire/frame.h"
#include "wire/guest.h"

/* A request for the length of the enclosing block: GUEST_REQUEST(STAT, stat, &stat). */
#define GUEST_REQUEST(CALL, member, message)                                                       \
    (&(Guest__Request){ PROTOBUF_C_MESSAGE_INIT(&guest__request__descriptor),                      \
                        .call_case = GUEST__REQUEST__CALL_##CALL, .member = (message) })

/* The member of a reply's `result`, or NULL with an error. A NULL reply leaves the error as it is.
 */
#define GUEST_RESULT(reply, RESULT, member, err)                                                   \
    (guest_expect(reply, GUEST__REPLY__RESULT_##RESULT, err) ? (reply)->member : NULL)

/* How long a guest may take over one step of a request that does not wait by nature. */
#define GUEST_PATIENCE_MS (5 * 60 * 1000)

struct guest {
    struct call *call;
    struct sandbox *sandbox;
    int64_t patience_ms;
    bool is_passive;
    struct guest_link link; /* has a descriptor only while a request is under way */
    struct tether tether;   /* of the client to the sandbox, while a request is under way */
    struct buffer inbox;
    size_t inbox_used;
    struct arena passing; /* holds the latest reply that is not kept */
    const char *root;     /* confines each List, Read and Write; may be NULL */
};

enum reply_life {
    REPLY_KEPT,    /* in the call's arena, of which guests may fill only so much */
    REPLY_PASSING, /* until the next reply, or the hang-up */
};

/* Audits the call. The result lives in the call's arena, and hangs up with it. NULL on failure. */
struct guest *guest_begin(struct call *call, struct sandbox *sandbox, const char *subject,
                          struct error *err);
/* Cancels the request under way, if there is one. Another may follow. */
void guest_hang_up(struct guest *guest);

/* Returns the first reply, or NULL. If the link breaks before that, it asks again on a new one. */
Guest__Reply *guest_ask(struct guest *guest, const Guest__Request *request, enum reply_life life,
                        struct error *err);
/* The same, to carry on after a broken link: fails unless the same machine is still running. */
Guest__Reply *guest_ask_again(struct guest *guest, const Guest__Request *request,
                              struct error *err);
/* Audits, asks and keeps the reply. */
Guest__Reply *guest_call(struct call *call, struct sandbox *sandbox, const char *subject,
                         const Guest__Request *request, struct error *err);
/* Asks and keeps the reply, but is not audited, wakes nothing and does not count as activity. */
Guest__Reply *guest_glance(struct call *call, struct sandbox *sandbox,
                           const Guest__Request *request, struct error *err);

/* Sends what belongs to the request under way, or starts one on a new link. */
int guest_send(struct guest *guest, const Guest__Request *request, struct error *err);
/* Sends a Chunk that is not the last, of at most GUEST_DATA_MAX bytes, without copying it. */
int guest_send_chunk(struct guest *guest, struct bytes data, struct error *err);
/* Returns 1 with the next reply, 0 at the deadline, or -1. A broken link is ERR_CLOSED. */
int guest_poll(struct guest *guest, int64_t deadline, enum reply_life life, Guest__Reply **out,
               struct error *err);
/* The next reply, or NULL. */
Guest__Reply *guest_receive(struct guest *guest, enum reply_life life, struct error *err);

bool guest_expect(const Guest__Reply *reply, Guest__Reply__ResultCase result, struct error *err);
/* `user`, or if that is NULL or empty the sandbox's default. NULL on failure. */
char *guest_user(struct call *call, const struct sandbox *sandbox, const char *user,
                 struct error *err);
