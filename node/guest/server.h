/* The control port, and the table of calls. */
#pragma once

#include "session/session.h"

struct listener {
    struct guest *guest;
    struct source socket;
    struct timer retry;
    void (*accepted)(struct guest *guest, int fd);
};

/* Takes the listening socket `fd`. `accepted` takes each connection, which is non-blocking. */
void listener_start(struct listener *listener, struct guest *guest, int fd,
                    void (*accepted)(struct guest *, int));

int server_start(struct guest *guest, struct error *err);
request_handler server_dispatch;
