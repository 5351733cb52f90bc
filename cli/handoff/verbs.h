/* Moving a coding agent's conversation and repository into a sandbox, and back. */
#pragma once

#include "verb.h"

extern const struct verb verb_handoff, verb_handoff_attach, verb_handoff_prompt, verb_handoff_pull;
