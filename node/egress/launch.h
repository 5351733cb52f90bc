/*
 * How the agent starts paddock-egress: as root, with these descriptors. The program leaves an
 * unprivileged orphan, which closes standard output once it serves, or writes there why it cannot.
 */
#pragma once

enum {
    EGRESS_FD_LOCK = 3, /* write-locked for the program's life, so F_GETLK gives its pid */
    EGRESS_FD_DNS_UDP,  /* bound in the router's namespace */
    EGRESS_FD_DNS_TCP,  /* listening there */
    EGRESS_FD_END,
};
