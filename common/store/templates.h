/* Names for artifacts: built-in templates, which every tenant sees, and tenants' snapshots and
 * builds. */
#pragma once

#include "control.pb-c.h"
#include "store/page.h"
#include "store/store.h"

#define DEFAULT_TAG "default"

struct template_record {
    const char *id;
    const char *tenant_id;
    const char *region;
    const char *name; /* NULL for a snapshot that was given none */
    const char *tag;
    const char *artifact_id;
    const char *source_sandbox_id; /* NULL unless a snapshot */
    const char *created_by;
    int64_t created_us;
    const char *public_id; /* what clients know it by: all the tags of a built name share one */
    const char *build_id;  /* NULL unless a tenant built it */

    /* Of the artifact. No message is NULL. */
    const Control__Artifact *artifact;
    const Control__Template *image; /* empty for a snapshot */
    const char *type;               /* these three are a snapshot's or a build's */
    const Control__Resources *resources;
    struct bytes sealed_config;
};

/* Points the name at the artifact. A name that exists keeps its id. */
int store_template_put(struct store *db, const struct template_record *record, struct arena *arena,
                       const char **id, struct error *err);
/* The tenant's own comes before a built-in one. A build's id serves as a tag. */
int store_template_find(struct store *db, const char *tenant_id, const char *region,
                        const char *id_or_name, const char *tag, struct arena *arena,
                        struct template_record *out, struct error *err);
int store_template_delete(struct store *db, const char *tenant_id, const char *id,
                          struct error *err);

struct template_filter {
    const char *tenant_id;
    const char *region;
    bool snapshots_only;
    const char *source_sandbox_id; /* these four may be NULL */
    const char *snapshot_maker;
    const char *id_or_name;
    const char *tag;
};

/* Newest first. */
int store_templates_list(struct store *db, const struct template_filter *filter,
                         const struct page *page, struct arena *arena, struct template_record **out,
                         size_t *count, struct error *err);
