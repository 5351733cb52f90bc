#include "client/http.h"

#include <stdarg.h>

#include "base/text.h"
#include "client/json.h"

#define MAX_REPLY (64 * MIB)
#define CONNECT_TIMEOUT_S 10L
/* The API answers, if only with a timeout of its own, well before this. */
#define SILENCE_TIMEOUT_S 900L
#define TRANSFER_BUFFER (256 * 1024L)

void exchange_release(struct exchange *exchange)
{
    curl_slist_free_all(TAKE(exchange->headers));
    buffer_release(&exchange->reply);
}

void exchange_add_header(struct exchange *exchange, const char *fmt, ...)
{
    char *line;
    va_list args;
    va_start(args, fmt);
    if (vasprintf(&line, fmt, args) < 0)
        abort();
    va_end(args);
    exchange->headers = curl_slist_append(exchange->headers, line);
    free(line);
}

long exchange_status(const struct exchange *exchange)
{
    long status = 0;
    curl_easy_getinfo(exchange->client->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(char *data, UNUSED size_t size, size_t len, void *argument)
{
    struct exchange *exchange = argument;
    if (exchange->sink && exchange_status(exchange) / 100 == 2)
        return exchange->sink(exchange->context, data, len, &exchange->failure) < 0 ? 0 : len;
    if (exchange->reply.len + len > MAX_REPLY) {
        error_format(&exchange->failure, ERR_TOO_LARGE, "the reply is larger than %zu MiB",
                     MAX_REPLY / MIB);
        return 0;
    }
    buffer_append(&exchange->reply, data, len);
    return len;
}

static size_t supply(char *data, UNUSED size_t size, size_t capacity, void *argument)
{
    struct exchange *exchange = argument;
    ssize_t len = exchange->source(exchange->context, data, capacity, &exchange->failure);
    if (len == HTTP_NOT_YET)
        return CURL_READFUNC_PAUSE;
    return len < 0 ? CURL_READFUNC_ABORT : (size_t)len;
}

static void set_connection(const struct client *client, bool may_idle)
{
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "paddock/" PADDOCK_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, TRANSFER_BUFFER);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, TRANSFER_BUFFER);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, client->timeout_s);
    if (client->is_loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (client->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file);
    if (!may_idle) {
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENCE_TIMEOUT_S);
    }
}

void exchange_begin(struct exchange *exchange)
{
    const struct client *client = exchange->client;
    CURL *curl = client->curl;
    auto_free char *url = xasprintf("%s%s", client->url, exchange->path);

    curl_easy_reset(curl);
    set_connection(client, exchange->may_idle);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    if (exchange->source) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, supply);
        curl_easy_setopt(curl, CURLOPT_READDATA, exchange);
    } else if (exchange->body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->body.data);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.len);
    }
    exchange_add_header(exchange, "X-API-Key: %s", client->api_key);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exchange->headers);
}

/* None is ERR_INVALID, which is kept for mistakes on the command line. */
static enum error_code code_of_status(long status)
{
    static const enum error_code codes[] = { ERR_FORBIDDEN, ERR_NOT_FOUND, ERR_CONFLICT, ERR_LIMIT,
                                             ERR_UNAVAILABLE };
    for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
        if (error_form(codes[i])->http_status == status)
            return codes[i];
    }
    return ERR_INTERNAL;
}

int http_refusal(long status, const struct buffer *body, struct error *err)
{
    auto_json json_t *json = json_loadb(buffer_text(body), body->len, 0, NULL);
    const char *message = json_text_at(json, "message");
    /* A load balancer answers for an API that is restarting. */
    if (!*message)
        return error_set(err, status == 502 || status == 503 ? ERR_UNAVAILABLE : ERR_INTERNAL,
                         "HTTP status %ld, not from Paddock's API: check PADDOCK_URL%s%.200s",
                         status, body->len ? ": " : "", buffer_text(body));
    /* For the SDKs' sake, a message from the way into a sandbox does not name it. */
    const char *sandbox = json_text_at(json, "sandboxId");
    if (*sandbox && !strstr(message, sandbox))
        return error_set(err, code_of_status(status), "%s: %s", sandbox, message);
    return error_set(err, code_of_status(status), "%s%s", message,
                     status == 401 && strcasestr(message, "key") ? " (see PADDOCK_API_KEY)" : "");
}

int exchange_finish(struct exchange *exchange, CURLcode result, struct error *err)
{
    long status = exchange_status(exchange);
    const char *url = exchange->client->url;
    const char *cause = *exchange->curl_error ? exchange->curl_error : curl_easy_strerror(result);
    curl_easy_setopt(exchange->client->curl, CURLOPT_ERRORBUFFER, NULL);

    if (exchange->failure.code) {
        *err = exchange->failure;
        return -1;
    }
    /* A refusal in the middle of an upload also breaks the connection. */
    if (status >= 300)
        return http_refusal(status, &exchange->reply, err);
    if (result == CURLE_COULDNT_CONNECT)
        return error_set(err, ERR_UNAVAILABLE, "cannot connect to %s: is Paddock running?", url);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(err, ERR_UNAVAILABLE, "%s: %s (--ca-file names a CA to trust)", url,
                         cause);
    if (result != CURLE_OK)
        return error_set(err, ERR_UNAVAILABLE, "%s: %s", url, cause);
    return 0;
}

int exchange_perform(struct exchange *exchange, struct error *err)
{
    exchange_begin(exchange);
    return exchange_finish(exchange, curl_easy_perform(exchange->client->curl), err);
}

const char *exchange_reply_header(const struct exchange *exchange, const char *name)
{
    struct curl_header *header;
    if (curl_easy_header(exchange->client->curl, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}
