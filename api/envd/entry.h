/* Files as envd describes them, appended as JSON text: listings are too long for a tree of values.
 */
#pragma once

#include "base/buffer.h"
#include "guest.pb-c.h"

/* A file's metadata are the extended attributes with this prefix. */
#define METADATA_PREFIX "user.e2b."

/* The last part of the path. */
const char *entry_name(const Guest__Entry *entry);
/* EntryInfo of filesystem.Filesystem. */
void entry_append(struct buffer *out, const Guest__Entry *entry);
/* An element of the answer to an upload. */
void entry_append_written(struct buffer *out, const Guest__Entry *entry);
/* FilesystemEvent. */
void change_append(struct buffer *out, const Guest__Change *change);
