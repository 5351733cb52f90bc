/* Egress policies: a tenant's default, and the one that a sandbox's node enforces. */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

/* A tenant that has set none has the empty policy, which is open. NULL on failure. */
Control__Egress *store_egress_default(struct store *db, const char *tenant_id, struct arena *arena,
                                      struct error *err);
int store_egress_set_default(struct store *db, const char *tenant_id, const Control__Egress *egress,
                             struct error *err);

int store_egress_confirm(struct store *db, const char *sandbox_id, const Control__Egress *egress,
                         struct error *err);
