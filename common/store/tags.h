/* The names of templates that are built, and their tags. Lists of tags are joined by commas. */
#pragma once

#include "store/store.h"

struct name_record {
    const char *id;
    const char *name;
    const char *created_by;
};

/* Makes `name` as it is given, or else replaces it with the one that exists. */
int store_name_ensure(struct store *db, const char *tenant_id, const char *region,
                      struct name_record *name, struct arena *arena, struct error *err);
int store_name_find(struct store *db, const char *tenant_id, const char *id_or_name,
                    struct arena *arena, struct name_record *out, struct error *err);

struct name_history {
    int64_t build_count;
    const char *latest_status;
    int64_t created_ms, updated_ms;
};

int store_name_history(struct store *db, const char *id, struct arena *arena,
                       struct name_history *out, struct error *err);
/* Inside a transaction. With its tags and uploads. */
int store_name_delete(struct store *db, const char *id, struct error *err);

struct tag {
    const char *name;
    const char *build_id;
    int64_t created_ms;
};

/* Points these tags of the build's name at its artifact. Call it in a transaction. */
int store_tags_assign(struct store *db, const char *build_id, const char *artifact_id,
                      const char *tags, struct error *err);
/* Returns how many there were, or -1. */
int store_tags_remove(struct store *db, const char *name_id, const char *tags, struct error *err);
int store_tags_list(struct store *db, const char *name_id, struct arena *arena, struct tag **out,
                    size_t *count, struct error *err);
