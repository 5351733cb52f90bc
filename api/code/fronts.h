/* Running code: one-shot execution under /v1, and the code interpreter on its sandbox's port. */
#pragma once

#include "http/router.h"

extern const struct front execute_front, interpreter_front;
