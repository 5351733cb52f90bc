/* Sandboxes as the E2B SDKs read them, with Paddock's own fields beside theirs. New references. */
#pragma once

#include "core/json.h"
#include "service/sandbox.h"

/* Tells the SDKs which features they may use. */
#define ENVD_VERSION "0.6.13"

/* For lists: no secrets. */
json_t *view_listed(const struct sandbox *sandbox);
/* All that is known, and its tokens if the caller may run commands. NULL on failure. */
json_t *view_detail(struct call *call, const struct sandbox *sandbox, struct error *err);
/* allowOut and denyOut, each if it has entries. */
json_t *view_egress_lists(const Control__Egress *egress);
