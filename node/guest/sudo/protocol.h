/*
 * Between `sudo` and the guest, which are the same program, over an abstract Unix socket.
 *
 * The caller sends one byte, of `enum sudo_flags`, that carries the descriptors below and its
 * credentials. Frames of guest.proto follow: a Start (argv, env, user), then any Signals. The one
 * Reply holds a fault or a Job with its exit. They are not wrapped in a Request, which can nest
 * deep enough to overflow the stack of whoever unpacks it.
 */
#pragma once

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "job/spawn.h"

enum {
    SUDO_FD_FOLDER = STDIO_COUNT, /* after stdin, stdout and stderr */
    SUDO_FD_COUNT,
};

enum sudo_flags {
    SUDO_OWN_TERMINAL = 1, /* stdin is a new terminal, for the command to control */
    SUDO_CHECK_ONLY = 2,   /* asks whether it would be allowed, and runs nothing */
};

#define SUDO_SOCKET_NAME "\0paddock-sudo"
#define SUDO_ADDRESS ((struct sockaddr *)&(struct sockaddr_un){ AF_UNIX, SUDO_SOCKET_NAME })
#define SUDO_ADDRESS_LEN (offsetof(struct sockaddr_un, sun_path) + sizeof(SUDO_SOCKET_NAME) - 1)

union sudo_ancillary {
    struct cmsghdr aligned;
    char space[CMSG_SPACE(sizeof(int[SUDO_FD_COUNT])) + CMSG_SPACE(sizeof(struct ucred))];
};
