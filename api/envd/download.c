/* GET /files. */
#include <inttypes.h>

#include "base/encoding.h"
#include "base/text.h"
#include "envd/entry.h"
#include "envd/media.h"
#include "envd/routes.h"
#include "envd/transfer.h"

static const struct action read_action = { "file.read", "Download a file.", SCOPE_FILE_READ,
                                           transfer_fields, sizeof(struct transfer_args) };

static const char *disposition_of(struct arena *arena, const Guest__Entry *entry)
{
    auto_buffer struct buffer name = { 0 };
    percent_encode(&name, entry_name(entry));
    return arena_printf(arena, "attachment; filename*=UTF-8''%.1024s", buffer_text(&name));
}

static int refuse_range(struct request *req, uint64_t size)
{
    reply_header(req, "Content-Range", arena_printf(&req->arena, "bytes */%" PRIu64, size));
    const char *message =
        arena_printf(&req->arena, "the range lies outside the file's %" PRIu64 " bytes", size);
    return reply_json(req, 416, json_pack("{si ss}", "code", 416, "message", message));
}

static ssize_t read_file(void *reader, char *data, size_t capacity, struct error *err)
{
    return file_reader_read(reader, data, capacity, err);
}

static int handle_download(struct request *req, void *decoded, struct error *err)
{
    const struct transfer_args *args = decoded;
    if (text_is_empty(args->path))
        return error_set(err, ERR_INVALID, "path is required");

    /* We give no validator, so none that If-Range holds can match. */
    struct file_range range = { 0 };
    bool is_part =
        !request_header(req, "If-Range") && range_parse(request_header(req, "Range"), &range);
    struct file_reader *reader =
        files_read(&req->call, envd_sandbox(req), transfer_file(req, args->path), range, err);
    if (!reader)
        return -1;
    if (is_part && reader->length == 0)
        return refuse_range(req, reader->entry->size);

    if (is_part)
        reply_header(req, "Content-Range",
                     arena_printf(&req->arena, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                                  reader->start, reader->start + reader->length - 1,
                                  reader->entry->size));
    reply_header(req, "Accept-Ranges", "bytes");
    reply_header(req, "Content-Disposition", disposition_of(&req->arena, reader->entry));
    return reply_stream(req, is_part ? 206 : 200, "application/octet-stream", reader->length,
                        (struct download){ read_file, reader });
}

const struct route download_routes[] = {
    { "GET", "/files", &read_action, handle_download, 200 },
    { "HEAD", "/files", &read_action, handle_download, 200 },
    { 0 },
};
