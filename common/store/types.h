/* The sizes that operators offer. */
#pragma once

#include "control.pb-c.h"
#include "store/store.h"

#define DEFAULT_TYPE "default"

struct sandbox_type {
    const char *name;
    Control__Resources resources;
};

/* Smallest first. */
int store_types_list(struct store *db, struct arena *arena, struct sandbox_type **out,
                     size_t *count, struct error *err);
int store_type_put(struct store *db, const struct sandbox_type *type, struct error *err);
int store_type_delete(struct store *db, const char *name, struct error *err);
