#include "envd/gunzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_ONLY (16 + MAX_WBITS)

struct gunzip {
    struct upload plain;
    z_stream stream;
    bool is_whole; /* at the end of a member; another may follow */
    unsigned char output[64 * KIB];
};

static int write_packed(void *context, const char *data, size_t len, struct error *err)
{
    struct gunzip *gunzip = context;
    z_stream *stream = &gunzip->stream;
    stream->next_in = (const unsigned char *)data;
    stream->avail_in = len;
    do {
        if (gunzip->is_whole)
            inflateReset(stream);
        stream->next_out = gunzip->output;
        stream->avail_out = sizeof gunzip->output;
        int result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return error_set(err, ERR_INVALID, "the body is not valid gzip: %s",
                             stream->msg ? stream->msg : zError(result));
        gunzip->is_whole = result == Z_STREAM_END;
        if (gunzip->plain.write(gunzip->plain.context, (const char *)gunzip->output,
                                sizeof gunzip->output - stream->avail_out, err) < 0)
            return -1;
    } while (stream->avail_in > 0 || (stream->avail_out == 0 && !gunzip->is_whole));
    return 0;
}

static int finish_packed(void *context, struct request *req, struct error *err)
{
    struct gunzip *gunzip = context;
    if (!gunzip->is_whole)
        return error_set(err, ERR_INVALID, "the gzip body is cut short");
    return gunzip->plain.finish(gunzip->plain.context, req, err);
}

static void release(void *stream)
{
    inflateEnd(stream);
}

struct upload gunzip_upload(struct arena *arena, struct upload plain)
{
    struct gunzip *gunzip = ARENA_NEW(arena, struct gunzip, 1);
    gunzip->plain = plain;
    if (inflateInit2(&gunzip->stream, GZIP_ONLY) != Z_OK)
        abort(); /* out of memory */
    arena_defer(arena, release, &gunzip->stream);
    return (struct upload){ write_packed, finish_packed, gunzip };
}
