/* Squares what a node has with what the database has. See store/strays.h. */
#pragma once

#include "fleet.h"

int strays_reconcile(struct scheduler *scheduler, struct peer *peer,
                     const Control__Inventory *inventory, struct error *err);
/* Sends kills for the doomed ones, after a roll call. */
int strays_step(struct scheduler *scheduler, struct error *err);
