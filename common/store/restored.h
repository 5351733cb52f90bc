/* What a database needs after it was loaded from a backup, before a scheduler acts on it. */
#pragma once

#include "store/store.h"

/* Returns 1 if it has been set up for Paddock, 0 if not, or -1. Changes nothing. */
int store_is_set_up(struct store *db, struct error *err);
/* Starts every wait afresh whose end would destroy something: none of that time has been lived. */
int store_restart_waits(struct store *db, struct error *err);
/* Renames an object store. ERR_NOT_FOUND, with the names that there are, if neither is one. */
int store_rename_storage(struct store *db, const char *from, const char *to, struct error *err);
