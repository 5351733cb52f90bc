/* The verbs that act on this machine. They need Linux. */
#pragma once

#include "verb.h"

extern const struct verb verb_up, verb_down, verb_prepare, verb_backup, verb_restore, verb_doctor;
