#include "copy/tar.h"

#include "base/fd.h"
#include "base/text.h"

#define RECORD_LEN 512
#define BLOCK_LEN (64 * KIB)
#define MAX_EXTENSION (1 * MIB)
#define GNU_MAGIC "ustar  "
#define POSIX_MAGIC "ustar"
#define BINARY_MARK 0x80

/* Entries that say something about the next one. */
enum {
    LONG_PATH = 'L',
    LONG_TARGET = 'K',
    PAX_RECORDS = 'x',
    PAX_GLOBALS = 'g',
};

struct header {
    char path[100], mode[8], uid[8], gid[8], size[12], modified[12], checksum[8];
    char flag, target[100], magic[8], owner_and_device[80], prefix[155], unused[12];
};

_Static_assert(sizeof(struct header) == RECORD_LEN, "a header fills one record");

static const char flags[] = {
    [TAR_FILE] = '0', [TAR_FOLDER] = '5', [TAR_SYMLINK] = '2', [TAR_HARD_LINK] = '1'
};
static const char zeros[2 * RECORD_LEN];

static size_t padding_after(int64_t size)
{
    return (size_t)(-size & (RECORD_LEN - 1));
}

static int64_t checksum_of(const struct header *header)
{
    struct header blanked = *header;
    memset(blanked.checksum, ' ', sizeof blanked.checksum);
    int64_t sum = 0;
    for (size_t i = 0; i < sizeof blanked; i++)
        sum += ((const unsigned char *)&blanked)[i];
    return sum;
}

/* `to` may be -1, to skip the bytes. ERR_BAD_REPLY if there are too few. */
static int pass_bytes(int from, int to, int64_t len, struct error *err)
{
    char block[BLOCK_LEN];
    for (ssize_t got; len > 0; len -= got) {
        got = fd_read_some(from, block, (size_t)MIN(len, (int64_t)sizeof block), NO_DEADLINE, err);
        if (got == 0)
            return error_set(err, ERR_BAD_REPLY, "it ends too soon");
        if (got < 0 || (to >= 0 && fd_write_all(to, block, (size_t)got, NO_DEADLINE, err) < 0))
            return -1;
    }
    return 0;
}

/* In octal, or in GNU's base 256 if that does not fit. */
static void put_number(char *field, size_t len, int64_t value)
{
    bool fits = value >> 3 * (len - 1) == 0;
    for (size_t i = len - fits; i-- > 0; value >>= fits ? 3 : 8)
        field[i] = (char)(fits ? '0' + (value & 7) : value & 0xff);
    if (!fits)
        field[0] = (char)BINARY_MARK;
}

static int write_header(int stream, char flag, const struct tar_entry *entry, struct error *err)
{
    struct header header = { .flag = flag, .uid = "0", .gid = "0", .magic = GNU_MAGIC };
    memcpy(header.path, entry->path, strnlen(entry->path, sizeof header.path));
    if (entry->target)
        memcpy(header.target, entry->target, strnlen(entry->target, sizeof header.target));
    put_number(header.mode, sizeof header.mode, entry->mode & 07777);
    put_number(header.size, sizeof header.size, entry->type == TAR_FILE ? entry->size : 0);
    put_number(header.modified, sizeof header.modified, MAX(entry->modified_s, 0));
    put_number(header.checksum, sizeof header.checksum, checksum_of(&header));
    return fd_write_all(stream, &header, sizeof header, NO_DEADLINE, err);
}

static int write_if_long(int stream, char flag, const char *name, struct error *err)
{
    size_t len = name ? strlen(name) + 1 : 0;
    if (len <= sizeof((struct header *)NULL)->path)
        return 0;
    const struct tar_entry extension = { TAR_FILE, "././@LongLink", .size = (int64_t)len };
    if (write_header(stream, flag, &extension, err) < 0 ||
        fd_write_all(stream, name, len, NO_DEADLINE, err) < 0)
        return -1;
    return fd_write_all(stream, zeros, padding_after(extension.size), NO_DEADLINE, err);
}

int tar_write(int stream, const struct tar_entry *entry, int content, struct error *err)
{
    if (write_if_long(stream, LONG_TARGET, entry->target, err) < 0 ||
        write_if_long(stream, LONG_PATH, entry->path, err) < 0 ||
        write_header(stream, flags[entry->type], entry, err) < 0)
        return -1;
    if (entry->type != TAR_FILE)
        return 0;
    if (pass_bytes(content, stream, entry->size, err) < 0)
        return error_wrap(err, "%s", entry->path);
    return fd_write_all(stream, zeros, padding_after(entry->size), NO_DEADLINE, err);
}

int tar_write_end(int stream, struct error *err)
{
    return fd_write_all(stream, zeros, sizeof zeros, NO_DEADLINE, err);
}

/* -1 if it is no number, is negative or is absurdly large. */
static int64_t number_in(const char *field, size_t len)
{
    int64_t value = 0;
    if ((unsigned char)field[0] == BINARY_MARK) {
        for (size_t i = 1; i < len && value >= 0; i++)
            value = value >> 52 ? -1 : value << 8 | (unsigned char)field[i];
        return value;
    }
    size_t at = 0;
    while (at < len && field[at] == ' ')
        at++;
    for (; at < len && field[at] >= '0' && field[at] <= '7'; at++)
        value = value << 3 | (field[at] - '0');
    return at == len || field[at] == ' ' || field[at] == '\0' ? value : -1;
}

static void replace_text(struct buffer *buffer, const char *text, size_t max_len)
{
    buffer_consume(buffer, buffer->len);
    buffer_append(buffer, text, strnlen(text, max_len));
}

/* Each is "LENGTH key=value\n". */
static bool apply_pax_records(struct tar_reader *reader, struct buffer *records, int64_t *size)
{
    for (char *at = records->data, *end = at + records->len; at < end;) {
        char *key;
        unsigned long len = strtoul(at, &key, 10);
        if (*key++ != ' ' || len > (size_t)(end - at) || at + len <= key || at[len - 1] != '\n')
            return false;
        at += len;
        at[-1] = '\0';

        const char *value;
        if ((value = text_after(key, "path=")))
            replace_text(&reader->path, value, len);
        else if ((value = text_after(key, "linkpath=")))
            replace_text(&reader->target, value, len);
        else if (text_after(key, "GNU.sparse.") ||
                 ((value = text_after(key, "size=")) && (!text_to_int(value, size) || *size < 0)))
            return false;
    }
    return true;
}

static int read_extension(struct tar_reader *reader, char flag, int64_t len, int64_t *size,
                          struct error *err)
{
    if (len > (int64_t)MAX_EXTENSION)
        return error_set(err, ERR_TOO_LARGE, "a name or an attribute is larger than 1 MiB");
    auto_buffer struct buffer text = { 0 };
    size_t padded = (size_t)len + padding_after(len);
    if (fd_read_all(reader->stream, buffer_reserve(&text, padded), padded, NO_DEADLINE, err) < 0)
        return -1;
    buffer_commit(&text, (size_t)len);

    if (flag == LONG_PATH || flag == LONG_TARGET)
        replace_text(flag == LONG_PATH ? &reader->path : &reader->target, text.data, text.len);
    else if (flag == PAX_RECORDS && !apply_pax_records(reader, &text, size))
        return error_set(err, ERR_BAD_REPLY, "it has pax records that are damaged or sparse");
    return 0;
}

static enum tar_type type_of(char flag)
{
    const char *found = memchr(flags, flag ?: flags[TAR_FILE], sizeof flags);
    return found ? (enum tar_type)(found - flags) : TAR_OTHER;
}

static struct tar_entry entry_of(struct tar_reader *reader, const struct header *header,
                                 int64_t size)
{
    if (reader->path.len == 0) {
        if (memcmp(header->magic, POSIX_MAGIC, sizeof POSIX_MAGIC) == 0 && *header->prefix)
            buffer_printf(&reader->path, "%.*s/", (int)sizeof header->prefix, header->prefix);
        buffer_printf(&reader->path, "%.*s", (int)sizeof header->path, header->path);
    }
    if (reader->target.len == 0)
        replace_text(&reader->target, header->target, sizeof header->target);

    enum tar_type type = type_of(header->flag);
    return (struct tar_entry){
        .type = type,
        .path = buffer_text(&reader->path),
        .target =
            type == TAR_SYMLINK || type == TAR_HARD_LINK ? buffer_text(&reader->target) : NULL,
        .mode = (mode_t)MAX(number_in(header->mode, sizeof header->mode), 0) & 07777,
        .size = type == TAR_FOLDER ? 0 : size,
        .modified_s = MAX(number_in(header->modified, sizeof header->modified), 0),
    };
}

int tar_next(struct tar_reader *reader, struct tar_entry *entry, struct error *err)
{
    if (tar_read_content(reader, -1, err) < 0)
        return -1;
    replace_text(&reader->path, "", 0);
    replace_text(&reader->target, "", 0);

    for (int64_t pax_size = -1;;) {
        struct header header;
        if (fd_read_all(reader->stream, &header, sizeof header, NO_DEADLINE, err) < 0)
            return err->code == ERR_CLOSED ? error_set(err, ERR_BAD_REPLY, "it ends too soon") : -1;
        if (memcmp(&header, zeros, sizeof header) == 0)
            return 0;
        int64_t size = number_in(header.size, sizeof header.size);
        if (size < 0 || number_in(header.checksum, sizeof header.checksum) != checksum_of(&header))
            return error_set(err, ERR_BAD_REPLY, "it is damaged, or no tar archive");

        if (header.flag != LONG_PATH && header.flag != LONG_TARGET && header.flag != PAX_RECORDS &&
            header.flag != PAX_GLOBALS) {
            *entry = entry_of(reader, &header, pax_size >= 0 ? pax_size : size);
            reader->unread = entry->size;
            reader->padding = (int64_t)padding_after(entry->size);
            return 1;
        }
        if (read_extension(reader, header.flag, size, &pax_size, err) < 0)
            return -1;
    }
}

int tar_read_content(struct tar_reader *reader, int fd, struct error *err)
{
    if (pass_bytes(reader->stream, fd, reader->unread, err) < 0 ||
        pass_bytes(reader->stream, -1, reader->padding, err) < 0)
        return -1;
    reader->unread = reader->padding = 0;
    return 0;
}

void tar_reader_release(struct tar_reader *reader)
{
    buffer_release(&reader->path);
    buffer_release(&reader->target);
}
