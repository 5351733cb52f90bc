/* The node's folder, which one process at a time may have open. Blocks. */
#pragma once

#include "agent/journal.h"
#include "agent/record.h"

/* Ids of pause images begin so. A snapshot's cannot. */
#define PAUSE_IMAGE_PREFIX "pause-"

#define RECORDS_FOLDER "sandboxes"

/*
 * Of the folder as a whole: its layout, the journal, the framing of records, and the egress rules.
 * Raise it with any format in there, so that an older node stops before it has touched anything.
 */
#define FOLDER_FORMAT 1
#define FOLDER_FORMAT_FILE "format"

struct node_folder {
    char *path; /* absolute */
    char *network_path;
    int dir, lock, records;
    struct journal *journal;
    struct artifact_store *artifacts;
};

/* Refuses a folder of a newer format. Changes nothing, and passes one that does not exist. */
int node_folder_check_format(const char *path, struct error *err);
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
