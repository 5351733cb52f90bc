/* Deletes snapshots that nothing refers to, and history that has outlived its retention. */
#pragma once

#include "scheduler.h"

int collection_step(struct scheduler *scheduler, struct error *err);
