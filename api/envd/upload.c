/* POST /files: one raw file, or a form of many. Each is committed as soon as it is whole. */
#include <limits.h>
#include <strings.h>

#include "base/text.h"
#include "envd/entry.h"
#include "envd/gunzip.h"
#include "envd/media.h"
#include "envd/multipart.h"
#include "envd/routes.h"
#include "envd/transfer.h"
#include "service/guest.h"

#define METADATA_HEADER "X-Metadata-"
#define MAX_METADATA_LEN 4096
#define MAX_FILES 20000

static const struct action write_action = { "file.write", "Upload files.", SCOPE_FILE_WRITE,
                                            transfer_fields, sizeof(struct transfer_args) };

struct reception {
    struct request *req;
    const char *path; /* of the query; NULL if each part names its own */
    const char *user;
    struct write_options options;
    struct multipart *form;
    struct file_writer *writer; /* NULL between files */
    struct buffer written;      /* the answer so far */
    size_t count;
};

/* ---- Files ---- */

static int begin_file(struct reception *reception, const char *path, struct error *err)
{
    struct request *req = reception->req;
    if (reception->count == MAX_FILES)
        return error_set(
            err, ERR_TOO_LARGE,
            "an upload takes at most %d files: those were written, and the rest were not",
            MAX_FILES);
    /* Each file has its own row in the audit trail. */
    if (reception->count > 0) {
        call_finish(&req->call, NULL);
        if (call_admit(&req->call, &write_action, err) < 0)
            return -1;
    }
    struct file_ref file = { arena_strdup(&req->arena, path), reception->user };
    reception->writer = files_write(&req->call, envd_sandbox(req), file, reception->options, err);
    return reception->writer ? 0 : -1;
}

static int write_file(void *context, const char *data, size_t len, struct error *err)
{
    struct reception *reception = context;
    if (!reception->writer)
        return 0;
    return file_writer_write(reception->writer, (struct bytes){ data, len }, err);
}

static int end_file(void *context, struct error *err)
{
    struct reception *reception = context;
    if (!reception->writer)
        return 0;
    const Guest__Entry *entry = file_writer_finish(TAKE(reception->writer), err);
    if (!entry)
        return -1;
    buffer_puts(&reception->written, reception->count++ ? "," : "[");
    entry_append_written(&reception->written, entry);
    return 0;
}

static int finish_upload(void *context, struct request *req, struct error *err)
{
    struct reception *reception = context;
    if ((reception->form ? multipart_finish(reception->form, err) : end_file(reception, err)) < 0)
        return -1;
    if (reception->count == 0)
        return error_set(err, ERR_INVALID, "the form has no part named 'file'");
    buffer_puts(&reception->written, "]");
    return envd_reply(req, &reception->written);
}

/* ---- Forms ---- */

static int begin_part(void *context, const char *name, const char *filename, struct error *err)
{
    struct reception *reception = context;
    if (!text_equal(name, "file"))
        return filename ? error_set(err, ERR_INVALID, "a file's part must be named 'file'") : 0;
    if (reception->path && reception->count > 0)
        return error_set(err, ERR_INVALID, "with path, the form takes only one file");
    if (reception->path)
        return begin_file(reception, reception->path, err);
    if (text_is_empty(filename))
        return error_set(err, ERR_INVALID, "without path, each part needs a filename");
    if (strlen(filename) > PATH_MAX || !utf8_is_valid(filename, strlen(filename)))
        return error_set(err, ERR_INVALID, "a filename must be UTF-8 of up to %d bytes", PATH_MAX);
    return begin_file(reception, filename, err);
}

static int write_form(void *context, const char *data, size_t len, struct error *err)
{
    return multipart_write(((struct reception *)context)->form, data, len, err);
}

/* ---- The request ---- */

static int read_metadata(struct request *req, struct pairs *attributes, struct error *err)
{
    struct pairs headers = request_headers(req);
    size_t total_len = 0;
    for (size_t i = 0; i < headers.count; i++) {
        struct pair header = headers.items[i];
        if (strncasecmp(header.key, METADATA_HEADER, strlen(METADATA_HEADER)) != 0)
            continue;
        const char *key = header.key + strlen(METADATA_HEADER);
        if (!*key)
            return error_set(err, ERR_INVALID, "a metadata key is empty");
        char *name = text_lower(arena_printf(&req->arena, METADATA_PREFIX "%s", key));
        pairs_add(&req->arena, attributes, name, header.value);
        total_len += strlen(name) + strlen(header.value);
    }
    if (total_len > MAX_METADATA_LEN)
        return error_set(err, ERR_INVALID, "the metadata are larger than %d bytes",
                         MAX_METADATA_LEN);
    return 0;
}

static int choose_body(struct reception *reception, struct upload *out, struct error *err)
{
    const char *type = request_header(reception->req, "Content-Type");
    if (media_is(type, "multipart/form-data")) {
        struct part_handler handler = { begin_part, write_file, end_file, reception };
        reception->form = multipart_new(&reception->req->arena, type, handler, err);
        *out = (struct upload){ write_form, finish_upload, reception };
        return reception->form ? 0 : -1;
    }
    if (!reception->path)
        return error_set(err, ERR_INVALID, "path is required unless the body is a multipart form");
    *out = (struct upload){ write_file, finish_upload, reception };
    return begin_file(reception, reception->path, err);
}

static void release(void *reception)
{
    buffer_release(&((struct reception *)reception)->written);
}

static int handle_upload(struct request *req, void *decoded, struct error *err)
{
    const struct transfer_args *args = decoded;
    const char *encoding = request_header(req, "Content-Encoding");
    bool is_packed = encoding && strcasecmp(encoding, "identity") != 0;
    if (is_packed && strcasecmp(encoding, "gzip") != 0)
        return error_set(err, ERR_INVALID, "Content-Encoding must be gzip, not %.64s", encoding);

    struct reception *reception = ARENA_NEW(&req->arena, struct reception, 1);
    reception->req = req;
    reception->path = text_is_empty(args->path) ? NULL : args->path;
    reception->options.drop_attributes = METADATA_PREFIX;
    arena_defer(&req->arena, release, reception);

    /* Once, since finding the default user leaves the sandbox's whole environment in the arena. */
    reception->user = guest_user(&req->call, envd_sandbox(req), transfer_file(req, NULL).user, err);
    struct upload upload;
    if (!reception->user || read_metadata(req, &reception->options.attributes, err) < 0 ||
        choose_body(reception, &upload, err) < 0)
        return -1;
    req->upload = is_packed ? gunzip_upload(&req->arena, upload) : upload;
    return 0;
}

const struct route upload_routes[] = {
    { "POST", "/files", &write_action, handle_upload, 200, BODY_STREAMED },
    { 0 },
};
