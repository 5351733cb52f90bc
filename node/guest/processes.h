/* What runs in the sandbox, and on which ports it listens. */
#pragma once

#include "session/session.h"

/* Runs on a worker. */
request_handler handle_list_processes;
