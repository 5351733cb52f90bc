/* Between control.Work and its value. */
#pragma once

#include "base/arena.h"
#include "control.pb-c.h"
#include "policy/work.h"

/* Accepts NULL. */
struct work work_of_message(const Control__Work *message);
/* NULL if there never was a survey. */
Control__Work *work_message(const struct work *work, struct arena *arena);
