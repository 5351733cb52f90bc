/* The greeting, and the node's calls on the machine as a whole. */
#pragma once

#include "session.h"

enum {
    SECRET_HASH_LEN = 32
};

request_handler handle_greet, handle_configure, handle_sync, handle_measure;
