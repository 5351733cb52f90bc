/* The calls on files. All of them block, so they run on workers. */
#pragma once

#include "file/path.h"
#include "session/session.h"

request_handler handle_stat, handle_list, handle_make_dir, handle_move, handle_remove, handle_read,
    handle_write, handle_watch, handle_drain_watch, handle_remove_watch, handle_confined;

/* Three of them, once their place is found. */
int list_at(struct session *session, const Guest__List *list, const struct place *place,
            struct error *err);
int read_at(struct session *session, const Guest__Read *range, const struct place *place,
            struct error *err);
int write_at(struct session *session, const Guest__Write *write, const struct place *place,
             struct error *err);

/* An upload is written under one of these prefixes and then renamed. Watches see through that. */
#define DRAFT_OF_NEW_FILE ".paddock-new-"
#define DRAFT_OF_OLD_FILE ".paddock-update-"
