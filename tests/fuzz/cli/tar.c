/* An archive from a sandbox. Each entry that is read can be written and read again. */
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "copy/tar.h"
#include "fuzz.h"

#define RECORD_LEN 512
#define CHECKSUM_AT 148
#define MAGIC_AT 257

/* Or hardly any change to a header would get past its checksum. */
static void mend_checksums(uint8_t *archive, size_t len)
{
    for (uint8_t *record = archive; record + RECORD_LEN <= archive + len; record += RECORD_LEN) {
        if (record[MAGIC_AT] != 'u')
            continue;
        unsigned sum = 0;
        memset(record + CHECKSUM_AT, ' ', 8);
        for (size_t i = 0; i < RECORD_LEN; i++)
            sum += record[i];
        snprintf((char *)record + CHECKSUM_AT, 8, "%06o", sum);
    }
}

static void check_round_trip(struct tar_entry entry)
{
    auto_fd int file = file_of((struct bytes){ "", 0 });
    struct error err;
    entry.size = 0;
    assert(tar_write(file, &entry, -1, &err) == 0 && lseek(file, 0, SEEK_SET) == 0);

    auto_tar_reader struct tar_reader reader = { file };
    struct tar_entry again;
    assert(tar_next(&reader, &again, &err) == 1);
    assert(again.type == entry.type && again.mode == entry.mode);
    assert(again.modified_s == entry.modified_s && text_equal(again.path, entry.path));
    assert(text_equal(again.target ?: "", entry.target ?: ""));
}

void fuzz(struct bytes input, struct arena *arena)
{
    struct bytes archive = take_bytes(&input, input.len, arena);
    mend_checksums((uint8_t *)archive.data, archive.len);
    auto_fd int file = file_of(archive);
    auto_tar_reader struct tar_reader reader = { file };

    struct error err = { 0 };
    int found;
    for (struct tar_entry entry; (found = tar_next(&reader, &entry, &err)) > 0;) {
        assert(entry.size >= 0 && entry.modified_s >= 0 && !(entry.mode & ~07777));
        if (entry.type != TAR_OTHER)
            check_round_trip(entry);
    }
    succeeds(found, &err);
}
