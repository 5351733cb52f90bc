/*
 * Takes sandboxes off nodes that are draining, gone or full. A running one is first saved; its
 * image goes through the object store; and it changes nodes only once the new one holds that image.
 *
 * Each step is read from the database, so any leader can take the next.
 */
#pragma once

#include "scheduler.h"

int moves_step(struct scheduler *scheduler, struct error *err);
