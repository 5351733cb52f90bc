/* What the binding of an agent to a named sandbox needs to know and change. */
#pragma once

#include "store/store.h"

/* The id of the latest sandbox that had the name, whatever became of it. NULL if there was none. */
int store_name_last_holder(struct store *db, const char *tenant_id, const char *region,
                           const char *name, struct arena *arena, const char **id,
                           struct error *err);
/*
 * The id of the tenant's template that clients know as `public_id`, or NULL. Of a name's tags it is
 * the one that holds the artifact, else the default, else the newest.
 */
int store_template_nearest(struct store *db, const char *tenant_id, const char *public_id,
                           const char *artifact_id, struct arena *arena, const char **id,
                           struct error *err);
/* Replaces a sandbox's sealed configuration, unless somebody else has done so since it was `old`.
 */
int store_sandbox_reseal(struct store *db, const char *id, struct bytes old, struct bytes new,
                         struct error *err);
