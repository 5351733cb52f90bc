#include "agent/join.h"

#include <curl/curl.h>

#include "base/log.h"
#include "base/text.h"

#define TIMEOUT_MS 20000L
#define HURRIED_TIMEOUT_MS 1000L
#define MAX_REPLY_LEN (64 * KIB)

static size_t collect(char *data, UNUSED size_t size, size_t len, void *untyped)
{
    struct buffer *reply = untyped;
    if (reply->len + len > MAX_REPLY_LEN)
        return 0;
    buffer_append(reply, data, len);
    return len;
}

/* Returns the reply, or NULL. */
static json_t *exchange(CURL *curl, const char *base, const char *path, struct error *err)
{
    char why[CURL_ERROR_SIZE] = "";
    auto_buffer struct buffer reply = { 0 };
    int base_len = (int)strlen(base) - text_ends_with(base, "/");
    auto_free char *url = xasprintf("%.*s%s", base_len, base, path);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, why);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    if (result != CURLE_OK) {
        error_format(err, ERR_UNAVAILABLE, "%s%s", *why ? why : curl_easy_strerror(result),
                     result == CURLE_PEER_FAILED_VERIFICATION ? " (see --join-ca)" : "");
        return NULL;
    }

    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    json_auto_t *body = json_loads(buffer_text(&reply), 0, NULL);
    if (status == 200 && body)
        return json_incref(body);
    const char *message = json_string_value(json_object_get(body, "message"));
    if (message)
        error_format(err, ERR_FORBIDDEN, "%s", message);
    else
        error_format(err, ERR_BAD_REPLY, "%s answers %ld, and not as a Paddock API", url, status);
    return NULL;
}

static int check_private(CURL *curl, const char *url, struct error *err)
{
    const char *peer = NULL;
    curl_easy_getinfo(curl, CURLINFO_PRIMARY_IP, &peer);
    if (text_after(url, "https://") ||
        (peer && (text_after(peer, "127.") || text_equal(peer, "::1"))))
        return 0;
    return error_set(err, ERR_INVALID, "--join must be an https:// URL: it carries secrets");
}

static int converse(CURL *curl, const struct join_request *request, struct error *err)
{
    /* Sends no secret, and shows where the connection leads and which address it is from. */
    json_auto_t *health = exchange(curl, request->url, "/healthz", err);
    if (!health || check_private(curl, request->url, err) < 0)
        return -1;
    const char *host = request->host;
    if (!host)
        curl_easy_getinfo(curl, CURLINFO_LOCAL_IP, &host);

    json_auto_t *body = json_pack(
        "{ss* ss ss ss ss ss si si}", "token", request->token, "nodeID", request->id, "name",
        request->name, "credential", request->credential, "certificate", request->certificate,
        "host", host, "controlPort", request->port, "streamPort", request->port + 1);
    auto_free char *text = json_dumps(body, JSON_COMPACT);
    if (!text)
        return error_set(err, ERR_INVALID, "--join-token, --name and --advertise must be UTF-8");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, text);
    json_auto_t *reply = exchange(curl, request->url, "/nodes/join", err);
    if (!reply)
        return -1;
    const char *region = json_string_value(json_object_get(reply, "region"));
    log_info("joined region %s as %s", region ? region : "?", request->name);
    return 0;
}

int join_send(const struct join_request *request, struct error *err)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return error_set(err, ERR_INTERNAL, "libcurl failed to start");
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                     request->is_hurried ? HURRIED_TIMEOUT_MS : TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    if (request->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, request->ca_file);

    int result = converse(curl, request, err);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return result;
}
