/* The control port, and the table of calls. */
#pragma once

#include "session/session.h"

int server_start(struct guest *guest, struct error *err);
request_handler server_dispatch;
