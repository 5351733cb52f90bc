/*
 * A folder of plain files, kept as blobs under one name: compressed parts, each named by the hash
 * of its bytes, and an index that is written last. Holes take no room, here or there.
 *
 * Uploads of the same files may run side by side or be repeated, and go on where an earlier one
 * broke off. Everything blocks; safe from any thread.
 */
#pragma once

#include "blob/blob.h"

struct bundle {
    struct blob_store *store;
    const char *key;
    struct blob_cancel cancel;
};

/* 1 if it was uploaded whole, 0 if not, or -1. */
int bundle_exists(const struct bundle *bundle, struct error *err);

/* The files must not change meanwhile. With `overwrite`, parts that exist are sent again. */
int bundle_upload(const struct bundle *bundle, const char *dir, bool overwrite, struct error *err);

/*
 * Writes the files, flushed, into the empty folder `dir`, which the caller removes after a failure.
 * Every byte is checked. ERR_NOT_FOUND: there is no such bundle. ERR_BAD_REPLY: the store keeps
 * returning damaged bytes, or lacks a part. ERR_NO_SPACE: it would leave less than `spare_bytes`.
 * ERR_CONFLICT: of a newer format, or from another kind of processor.
 */
int bundle_download(const struct bundle *bundle, const char *dir, uint64_t spare_bytes,
                    struct error *err);

/* Succeeds if it is gone. */
int bundle_erase(const struct bundle *bundle, struct error *err);
