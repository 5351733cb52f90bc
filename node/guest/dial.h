/* Dial: a connection to the control port becomes a tunnel to a port in the sandbox. */
#pragma once

#include "session/session.h"

LIST_HEAD(tunnel_list, tunnel);

request_handler handle_dial;
void tunnels_close(struct tunnel_list *tunnels);
