/* The node's folder, which one process at a time may have open. Blocks. */
#pragma once

#include "agent/journal.h"
#include "agent/record.h"

/* Ids of pause images begin so. A snapshot's cannot. */
#define PAUSE_IMAGE_PREFIX "pause-"

struct node_folder {
    char *path; /* absolute */
    char *network_path;
    int dir, lock, records;
    struct journal *journal;
    struct artifact_store *artifacts;
};

/* Makes what is missing. */
struct node_folder *node_folder_open(const char *path, const char *cache_dir, struct error *err);
/* Accepts NULL. */
void node_folder_close(struct node_folder *folder);

/*
 * Stores a change that no order asked for, and journals it. If a crash comes between the two, the
 * record says so. Logs what it cannot write.
 */
void node_folder_report(struct node_folder *folder, struct record *record);

/* Discards every pause image for which `is_wanted`, if given, says no. */
int node_folder_collect(struct node_folder *folder,
                        bool (*is_wanted)(const char *image_id, void *context), void *context,
                        struct error *err);
