/* The calls on files. All of them block, so they run on workers. */
#pragma once

#include "session/session.h"

request_handler handle_stat, handle_list, handle_make_dir, handle_move, handle_remove, handle_read,
    handle_write, handle_watch, handle_drain_watch, handle_remove_watch;

/* An upload is written under one of these prefixes and then renamed. Watches see through that. */
#define DRAFT_OF_NEW_FILE ".paddock-new-"
#define DRAFT_OF_OLD_FILE ".paddock-update-"
