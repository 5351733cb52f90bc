/* What the agent does with each request of control.proto. */
#pragma once

#include "agent/server.h"

/* A server_handler, whose context is the agent. */
void calls_handle(void *agent, struct call *call);
