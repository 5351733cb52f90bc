/*
 * Builds templates, a few at a time, and reports on them through the journal. An order is on disk
 * before it is answered, so the next agent takes up what this one leaves, from its cached steps.
 * Thread-safe.
 */
#pragma once

#include "agent/journal.h"
#include "build/settings.h"
#include "instance/instance.h"

/* All of it must outlive the builder. */
struct builder_config {
    const struct build_settings *settings;
    const char *node_dir, *bin_dir;
    struct instance_host *host;
    struct artifact_store *artifacts;
    struct depot *depot;
    struct journal *journal;
};

struct builder;

/* Starts on the builds that an earlier agent left. */
struct builder *builder_new(const struct builder_config *config, struct error *err);
/* Breaks off the builds under way, for the next agent. Accepts NULL. */
void builder_free(struct builder *builder);

/* Takes on a Start that has a recipe. May be repeated. Blocks on the disk. */
int builder_accept(struct builder *builder, const Control__Order *order, struct error *err);
/* The status of an accepted build's sandbox, until its end. */
Control__Status *builder_status(const Control__Order *order, struct arena *arena);
/* Adds that of every build whose end the journal does not have yet. Blocks on the disk. */
int builder_take_stock(struct builder *builder, Control__Inventory *inventory, struct arena *arena,
                       struct error *err);
bool builder_is_busy(struct builder *builder);
bool builder_has(struct builder *builder, const char *sandbox_id);
/* These two do nothing if there is no such build. */
void builder_cancel(struct builder *builder, const char *sandbox_id);
void builder_supply(struct builder *builder, const Build__Piece *piece);

/* With no agent running: reports every build as ended, and forgets it. */
int builder_purge(const char *node_dir, struct journal *journal, struct error *err);
