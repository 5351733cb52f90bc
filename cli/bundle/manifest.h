/* What a bundle holds, as manifest.sh prints it and docs/recover.md defines it. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define MANIFEST_MAX_LEN (256 * MIB)

enum record_type {
    RECORD_REF,    /* name, id */
    RECORD_SYMREF, /* name, and the target as value */
    RECORD_LOG,    /* name, id, and as value the rest of a line in git's own log */
    RECORD_CONFIG, /* name, value */
    RECORD_STATE,  /* name in the git folder, id */
    RECORD_INDEX,  /* name, flag, and as value a line for `git update-index --index-info` */
    RECORD_INTENT, /* name */
    RECORD_FILE,   /* name, id, mode */
    RECORD_LINK,   /* name, id */
    RECORD_EMPTY,  /* name */
};

/* Its name is a relative path that neither climbs nor passes through a `.git`. */
struct record {
    enum record_type type;
    const char *line;
    const char *name, *id, *value;
    mode_t mode;
    char flag;
};

enum folder_kind {
    FOLDER_REPO,
    FOLDER_BARE,
    FOLDER_LOOSE,
};

struct folder {
    enum folder_kind kind;
    const char *line;
    const char *path;   /* as safe as a record's name; "" or ending in a slash */
    const char *format; /* sha1 or sha256 */
    struct record *records;
    size_t count;
};

struct manifest {
    struct folder *folders;
    size_t count;
};

/*
 * The text is untrusted. Git settings and state that are not known to be harmless are dropped, and
 * anything else amiss is an error. The result lives in `arena`.
 */
int manifest_parse(struct arena *arena, const struct buffer *text, struct manifest *out,
                   struct error *err);
void manifest_print(const struct manifest *manifest, struct buffer *out);
void manifest_print_folder(const struct folder *folder, struct buffer *out);
/* Fails with the first difference. */
int manifest_compare(const struct manifest *original, const struct manifest *copy,
                     struct error *err);
size_t folder_count(const struct folder *folder, enum record_type type);
