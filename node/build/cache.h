/*
 * What builds on this node can reuse: the disk after a step, and imported images. Steps are
 * snapshots that the control plane never hears of. Blocks on the disk; safe from any thread.
 */
#pragma once

#include "build/builder.h"

#define CACHE_KEY_PREFIX "step-"

/* Names all that has led to a state of the disk. It is also the id of that state's snapshot. */
struct cache_key {
    char text[ARTIFACT_ID_SIZE];
};

struct cache_key cache_key_extend(struct cache_key key, const char *word);

/* Counts as a use. */
bool cache_has_step(const struct builder_config *config, const struct cache_key *key);

/* NULL if there is none, or the control plane has since discarded it. */
struct artifact *cache_find_image(const struct builder_config *config, const struct cache_key *key);
int cache_note_image(const struct builder_config *config, const struct cache_key *key,
                     const char *artifact_id, struct error *err);

/* Drops the steps that are old, beyond the cache's size, or whose image is gone. Logs failures. */
void cache_trim(const struct builder_config *config);
