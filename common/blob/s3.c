/* Blobs as objects in a bucket. libcurl signs the requests. */
#include <curl/curl.h>
#include <sodium.h>

#include "base/encoding.h"
#include "base/text.h"
#include "base/thread.h"
#include "blob/backend.h"
#include "blob/s3_reply.h"

#define CONNECT_TIMEOUT_S 5L
/* A request that moves less than this for that long has stalled. */
#define STALL_BYTES_PER_S 4096L
#define STALL_S 20L
#define MAX_XML_BYTES (4 * MIB)
#define MAX_IDLE_HANDLES 32

struct s3 {
    struct blob_store store;
    const char *bucket_url;
    const char *prefix; /* empty, or ends in a slash */
    const char *signing;
    const char *access_key, *secret_key, *ca_file;

    pthread_mutex_t lock;
    CURL *idle[MAX_IDLE_HANDLES]; /* each keeps its connection open */
    size_t idle_count;
};

struct exchange {
    const char *method;
    const char *url;
    struct bytes body;
    struct buffer *reply;
    size_t max_len;
    bool overflows;
    struct blob_cancel cancel;
};

static struct s3 *s3_of(struct blob_store *store)
{
    return CONTAINER_OF(store, struct s3, store);
}

/* ---- One request ---- */

static CURL *borrow_handle(struct s3 *s3)
{
    WITH_LOCK(&s3->lock);
    return s3->idle_count ? s3->idle[--s3->idle_count] : curl_easy_init();
}

static void return_handle(struct s3 *s3, CURL *curl)
{
    curl_easy_reset(curl);
    WITH_LOCK(&s3->lock);
    if (s3->idle_count < MAX_IDLE_HANDLES)
        s3->idle[s3->idle_count++] = curl;
    else
        curl_easy_cleanup(curl);
}

static size_t take_reply(char *data, UNUSED size_t size, size_t len, void *context)
{
    struct exchange *exchange = context;
    /* A complaint may be longer than the blob. */
    exchange->overflows = exchange->reply->len + len > MAX(exchange->max_len, 64 * KIB);
    if (exchange->overflows)
        return 0;
    buffer_append(exchange->reply, data, len);
    return len;
}

static int note_progress(void *context, UNUSED curl_off_t to_get, UNUSED curl_off_t got,
                         UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
    return blob_check_cancel(((struct exchange *)context)->cancel, &(struct error){ 0 }) < 0;
}

/* The body's hash is signed, so the server refuses one that was damaged on the way. */
static struct curl_slist *headers_for(struct bytes body)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, body.len ? body.data : "", body.len);
    auto_buffer struct buffer line = { 0 };
    buffer_puts(&line, "x-amz-content-sha256: ");
    hex_encode(&line, hash, sizeof hash);
    struct curl_slist *headers = curl_slist_append(NULL, line.data);
    return body.data ? curl_slist_append(headers, "Content-Type: application/octet-stream")
                     : headers;
}

static void configure(const struct s3 *s3, CURL *curl, struct exchange *exchange)
{
    curl_easy_setopt(curl, CURLOPT_URL, exchange->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    /* Each handle has a connection to itself, so HTTP/2 would only add ways to fail. */
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, s3->signing);
    curl_easy_setopt(curl, CURLOPT_USERNAME, s3->access_key);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, s3->secret_key);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_S);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(512 * KIB));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, note_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
    if (s3->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, s3->ca_file);
    if (exchange->body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.len);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->body.data);
    }
}

static int judge_status(long status, const struct exchange *exchange, struct error *err)
{
    const struct buffer *reply = exchange->reply;
    if (status / 100 == 2 && reply->len > exchange->max_len)
        return error_set(err, ERR_TOO_LARGE, "the object store sent too much");
    if (status / 100 == 2)
        return 0;

    struct s3_complaint said = s3_read_complaint((struct bytes){ reply->data, reply->len });
    /* Any other 404 is a wrong bucket or endpoint, which says nothing of the blob. */
    if (status == 404 && text_equal(said.code, "NoSuchKey"))
        return error_set(err, ERR_NOT_FOUND, "the object store has no such blob");
    bool may_pass = status >= 500 || status == 408 || status == 429 ||
                    text_equal(said.code, "RequestTimeout") ||
                    text_equal(said.code, "XAmzContentSHA256Mismatch");
    return error_set(err, may_pass ? ERR_UNAVAILABLE : ERR_FORBIDDEN,
                     "the object store answered %ld %s%s%s", status, said.code,
                     *said.message ? ": " : "", said.message);
}

static int exchange_with(struct s3 *s3, struct exchange *exchange, struct error *err)
{
    CURL *curl = borrow_handle(s3);
    if (!curl)
        return error_set(err, ERR_INTERNAL, "libcurl has no handle to give");
    struct curl_slist *headers = headers_for(exchange->body);
    configure(s3, curl, exchange);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);

    long status = 0;
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return_handle(s3, curl);
    curl_slist_free_all(headers);

    if (result == CURLE_ABORTED_BY_CALLBACK)
        return error_set(err, ERR_CANCELLED, "cancelled");
    if (exchange->overflows && status / 100 == 2)
        return error_set(err, ERR_TOO_LARGE, "the object store sent too much");
    if (result != CURLE_OK && !exchange->overflows)
        return error_set(err, ERR_UNAVAILABLE, "the object store does not answer: %s",
                         curl_easy_strerror(result));
    return judge_status(status, exchange, err);
}

/* ---- The methods ---- */

static int call_object(struct blob_store *store, const char *method,
                       const struct blob_request *request, struct error *err)
{
    struct s3 *s3 = s3_of(store);
    auto_free char *url = xasprintf("%s/%s%s", s3->bucket_url, s3->prefix, request->key);
    auto_buffer struct buffer unwanted = { 0 };
    struct exchange exchange = {
        .method = method,
        .url = url,
        .body = request->data,
        .reply = request->content ? request->content : &unwanted,
        .max_len = request->content ? request->max_len : MAX_XML_BYTES,
        .cancel = request->cancel,
    };
    return exchange_with(s3, &exchange, err);
}

static int s3_put(struct blob_store *store, const struct blob_request *request, struct error *err)
{
    struct blob_request with_body = *request;
    with_body.data.data = request->data.len ? request->data.data : "";
    return call_object(store, "PUT", &with_body, err);
}

static int s3_get(struct blob_store *store, const struct blob_request *request, struct error *err)
{
    return call_object(store, "GET", request, err);
}

static int s3_delete(struct blob_store *store, const struct blob_request *request,
                     struct error *err)
{
    return call_object(store, "DELETE", request, err) < 0 && err->code != ERR_NOT_FOUND ? -1 : 0;
}

static int s3_list(struct blob_store *store, const struct blob_request *request, struct error *err)
{
    struct s3 *s3 = s3_of(store);
    auto_free char *prefix = xasprintf("%s%s/", s3->prefix, request->key);

    /* Sorted and escaped as the signature wants it, which libcurl does only from 8.3. */
    auto_buffer struct buffer url = { 0 };
    buffer_printf(&url, "%s/?", s3->bucket_url);
    if (request->from) {
        buffer_puts(&url, "continuation-token=");
        percent_encode(&url, request->from);
        buffer_puts(&url, "&");
    }
    buffer_printf(&url, "delimiter=%%2F&list-type=2&max-keys=%d&prefix=", BLOB_PAGE_SIZE);
    percent_encode(&url, prefix);

    auto_buffer struct buffer xml = { 0 };
    struct exchange exchange = { "GET", url.data, .reply = &xml, .max_len = MAX_XML_BYTES,
                                 .cancel = request->cancel };
    if (exchange_with(s3, &exchange, err) < 0)
        return -1;
    return s3_read_listing((struct bytes){ xml.data, xml.len }, prefix, request->arena,
                           request->names, err);
}

/* ---- Opening ---- */

static void close_handles(void *argument)
{
    struct s3 *s3 = argument;
    while (s3->idle_count)
        curl_easy_cleanup(s3->idle[--s3->idle_count]);
    curl_global_cleanup();
}

static bool is_made_of(const char *text, const char *punctuation)
{
    for (; *text; text++)
        if (!(*text >= 'a' && *text <= 'z') && !(*text >= '0' && *text <= '9') &&
            !strchr(punctuation, *text))
            return false;
    return true;
}

static char *without_last_slash(struct arena *arena, const char *text)
{
    return arena_memdup(arena, text, strlen(text) - text_ends_with(text, "/"));
}

static int locate(struct s3 *s3, struct arena *arena, const struct blob_config *config,
                  struct error *err)
{
    const char *region = config->region ? config->region : "us-east-1";
    char *prefix = without_last_slash(arena, text_after(config->url, "s3://"));
    const char *bucket = strsep(&prefix, "/");
    if (!*bucket || !is_made_of(bucket, ".-") || (prefix && !blob_is_key(prefix)))
        return error_set(err, ERR_INVALID,
                         "'%s' is not s3://BUCKET[/PREFIX], in small letters, digits and dashes",
                         config->url);
    if (!*region || !is_made_of(region, "-"))
        return error_set(err, ERR_INVALID, "'%s' is not a region", region);
    s3->prefix = prefix ? arena_printf(arena, "%s/", prefix) : "";
    s3->signing = arena_printf(arena, "aws:amz:%s:s3", region);

    const char *endpoint = config->endpoint;
    if (endpoint && !text_after(endpoint, "http://") && !text_after(endpoint, "https://"))
        return error_set(err, ERR_INVALID, "the endpoint must begin with https:// or http://");
    if (endpoint)
        s3->bucket_url = arena_printf(arena, "%s/%s", without_last_slash(arena, endpoint), bucket);
    else if (strchr(bucket, '.')) /* Amazon's certificate covers one label only */
        s3->bucket_url = arena_printf(arena, "https://s3.%s.amazonaws.com/%s", region, bucket);
    else
        s3->bucket_url = arena_printf(arena, "https://%s.s3.%s.amazonaws.com", bucket, region);
    return 0;
}

struct blob_store *blob_s3_new(struct arena *arena, const struct blob_config *config,
                               struct error *err)
{
    struct s3 *s3 = ARENA_NEW(arena, struct s3, 1);
    *s3 = (struct s3){
        .store = { .put = s3_put, .get = s3_get, .delete = s3_delete, .list = s3_list },
        .access_key = arena_strdup(arena, config->access_key),
        .secret_key = arena_strdup(arena, config->secret_key),
        .ca_file = arena_strdup(arena, config->ca_file),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (locate(s3, arena, config, err) < 0)
        return NULL;
    if (text_is_empty(s3->access_key) || text_is_empty(s3->secret_key)) {
        error_format(err, ERR_INVALID, "a bucket needs an access key and a secret key");
        return NULL;
    }
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        error_format(err, ERR_INTERNAL, "libcurl failed to start");
        return NULL;
    }
    arena_defer(arena, close_handles, s3);
    return &s3->store;
}
