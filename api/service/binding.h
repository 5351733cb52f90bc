/*
 * The limits on an agent that is bound to one named sandbox and cannot be trusted: it must not shed
 * what the operator chose for that sandbox, nor touch what belongs to another.
 */
#pragma once

#include "service/create.h"
#include "store/templates.h"

/* The last sandbox that had the name. Returns 1, 0 if none is on record, or -1. */
int binding_find_former(struct call *call, const char *name, struct sandbox *out,
                        struct error *err);
/* Takes template, runtime, size, egress and labels from the last sandbox of the name, if any. */
int binding_create(struct call *call, struct create_args *args, struct sandbox *out,
                   struct error *err);
/* From now on, a port that was not exposed needs a token that no tool shows. */
int binding_guard_ports(struct call *call, const struct sandbox *sandbox, struct error *err);

/* A snapshot under a name of its own, so that its label can displace no other. May be NULL. */
int checkpoint_create(struct call *call, const struct sandbox *sandbox, const char *label,
                      struct template_record *out, struct error *err);
/* Only to one of this sandbox's: by its id, or the newest with that label. */
int checkpoint_restore(struct call *call, struct sandbox *sandbox, const char *id_or_label,
                       struct error *err);
/* All snapshots of the sandbox, newest first. */
int checkpoints_list(struct call *call, const struct sandbox *sandbox, struct template_record **out,
                     size_t *count, struct error *err);
/* NULL if it has none. */
const char *checkpoint_label(const struct template_record *snapshot, struct arena *arena);
