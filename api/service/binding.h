/*
 * The limits on an agent that is bound to one named sandbox and cannot be trusted: it must not shed
 * what the operator chose for that sandbox, nor touch what belongs to another.
 */
#pragma once

#include "service/create.h"

/* The last sandbox that had the name. Returns 1, 0 if none is on record, or -1. */
int binding_find_former(struct call *call, const char *name, struct sandbox *out,
                        struct error *err);
/*
 * Takes template, runtime, size, egress and labels from the last sandbox of the name. If there was
 * none, `usual_type` is ERR_FORBIDDEN unless the caller `may_choose_type`.
 */
int binding_create(struct call *call, struct create_args *args, bool may_choose_type,
                   struct sandbox *out, struct error *err);
/* From now on, a port that was not exposed needs a token that no tool shows. */
int binding_guard_ports(struct call *call, const struct sandbox *sandbox, struct error *err);
