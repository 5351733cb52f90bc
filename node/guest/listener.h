/* A listening socket in the loop. */
#pragma once

#include "loop.h"

struct guest;

struct listener {
    struct guest *guest;
    struct source socket;
    struct timer retry;
    void (*accepted)(struct guest *guest, int fd);
};

/* Takes the listening socket `fd`. `accepted` takes each connection, which is non-blocking. */
void listener_start(struct listener *listener, struct guest *guest, int fd,
                    void (*accepted)(struct guest *, int));
