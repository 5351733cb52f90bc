/*
 * A private host for each test: new network and mount namespaces with no route out, and one link to
 * a namespace that plays the outside. That has no route back to any sandbox, so a reply proves NAT.
 */
#pragma once

#include <criterion/criterion.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "net/network.h"

#define HOST_PUBLIC "203.0.113.1"
#define HOST_PRIVATE "10.9.0.1"
#define OUTSIDE_PUBLIC "203.0.113.2"
#define OUTSIDE_PRIVATE "10.9.0.2"
#define HOST_LINK "wan"
#define NODE_DIR "/run/node"
#define OTHER_NODE_DIR "/run/other-node"
#define PATIENCE_MS 20000
#define OPEN (&(struct egress_policy){ 0 })
#define OFF (&(struct egress_policy){ .off = true })

/* Runs a call whose last argument is `&err`. */
#define MUST(call)                                                                                 \
    ({                                                                                             \
        struct error err = { 0 };                                                                  \
        long result_ = (long)(call);                                                               \
        cr_assert_geq(result_, 0, "%s", err.message);                                              \
        result_;                                                                                   \
    })

#define EVENTUALLY(condition)                                                                      \
    for (int64_t deadline_ = deadline_in(PATIENCE_MS); !(condition); clock_sleep_ms(10))           \
    cr_assert_gt(deadline_left_ms(deadline_), 0, "never true: %s", #condition)

/* Descriptors of namespaces, and the node that world_start opened last. */
extern struct world {
    int host, outside;
    struct network *net;
} world;

void world_begin(void);
void world_end(void);

/* Fills in the folder and program, and replaces world.net as a restarted agent would. */
void world_start(struct network_config config);
struct network *node_open(struct network_config config);

/* Makes an instance with a veth, and returns its namespace. */
int guest_new(struct network *net, const char *id, bool internet);

/* Non-blocking. A stream socket with a port listens. */
int socket_in(int ns, int type, const char *address, uint16_t port);
/* Returns 0 or errno; ETIMEDOUT if nothing came back in time. */
int socket_connect(int fd, const char *address, uint16_t port, int timeout_ms);
int socket_accept(int listener);
/* The errno of a TCP connection from `ns`, or 0. */
int try_tcp(int ns, const char *address, uint16_t port);

void say(int fd, const char *text);
void hear(int fd, const char *text);
/* Hears `text` on an unconnected datagram socket, and connects that to the sender. */
void hear_and_turn(int fd, const char *text);
bool is_silent(int fd);
