/* What a later agent must know about an instance: record.json in its folder. Blocks on the disk. */
#pragma once

#include "instance/instance.h"
#include "process/cgroup.h"

#define RECORD_BOOT_ID_SIZE 37

struct instance_record {
    char runtime[32];
    char runtime_version[128];
    char template_id[ARTIFACT_ID_SIZE];
    char lineage[INSTANCE_ID_SIZE]; /* may be empty */
    char gpu_ids[GPU_IDS_SIZE];
    char boot_id[RECORD_BOOT_ID_SIZE]; /* the host's: with another, `pid` and `cgroup` are void */
    char secret[INSTANCE_SECRET_SIZE];
    struct resources resources;
    struct cgroup cgroup;
    pid_t pid; /* 0 until it has started */
    bool restored;
    bool frozen;
};

/* Atomic. Only a reboot of the host can lose a write that is not `durable`. */
int instance_record_write(const char *dir, const struct instance_record *record, bool durable,
                          struct error *err);

/* ERR_NOT_FOUND if it is missing or damaged; ERR_CONFLICT if it is of a newer format. */
int instance_record_read(const char *dir, struct instance_record *out, struct error *err);
