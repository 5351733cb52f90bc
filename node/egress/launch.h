/*
 * How the agent starts paddock-egress: as root, with these descriptors. The program leaves an
 * unprivileged orphan, which closes standard output once it serves, or writes there why it cannot.
 */
#pragma once

#include <stdint.h>

enum {
    EGRESS_FD_LOCK = 3, /* write-locked for the program's life, so F_GETLK gives its pid */
    EGRESS_FD_DNS_UDP,  /* bound in the router's namespace */
    EGRESS_FD_DNS_TCP,  /* listening there */
    EGRESS_FD_PROXY,    /* listening there too */
    EGRESS_FD_ROUTER,   /* that namespace */
    EGRESS_FD_RULES,    /* the folder of egress/rules_file.h */
    EGRESS_FD_DENIALS,  /* a non-blocking pipe, for struct egress_denial */
    EGRESS_FD_END,
};

/* The router gives each sandbox a source address out of one /20, and the offset is its slot. */
#define EGRESS_SLOTS 4096U
#define EGRESS_INSTANCE_SIZE 64

/* Small enough to cross a pipe whole. */
struct egress_denial {
    uint32_t slot;
    char instance[EGRESS_INSTANCE_SIZE];
    char message[380];
};
