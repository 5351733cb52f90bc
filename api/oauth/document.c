/* Clients whose id is the URL of a document about them. A stranger chooses that URL. */
#include <curl/curl.h>
#include <netinet/in.h>

#include "base/log.h"
#include "base/text.h"
#include "oauth/exchange.h"
#include "oauth/uri.h"
#include "policy/address.h"
#include "service/client.h"

#define MAX_DOCUMENT_LEN (16 * KIB)
#define FETCH_TIMEOUT_MS 5000L

/* Checked on the very address that is dialled, so a name cannot resolve one way and then another.
 */
static curl_socket_t open_if_public(void *policy, UNUSED curlsocktype purpose,
                                    struct curl_sockaddr *peer)
{
    struct sockaddr_in address;
    memcpy(&address, &peer->addr, sizeof address);
    if (peer->family != AF_INET || !address_policy_permits(policy, ntohl(address.sin_addr.s_addr)))
        return CURL_SOCKET_BAD;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

static size_t collect(char *data, size_t size, size_t count, void *context)
{
    struct buffer *document = context;
    if (document->len + size * count > MAX_DOCUMENT_LEN)
        return 0;
    buffer_append(document, data, size * count);
    return size * count;
}

static int fetch(const char *url, const char *authorities, struct buffer *out, struct error *err)
{
    struct address_policy policy;
    if (address_policy_init(&policy, NULL, NULL, err) < 0)
        return -1;
    CURL *curl = curl_easy_init();
    if (!curl)
        return error_set(err, ERR_INTERNAL, "libcurl failed to start");

    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https");
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* a proxy would dial past the check */
    curl_easy_setopt(curl, CURLOPT_IPRESOLVE, (long)CURL_IPRESOLVE_V4);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_if_public);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, &policy);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, out);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, FETCH_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "paddock/" PADDOCK_VERSION);
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);

    long status = 0;
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    if (result == CURLE_OK && status == 200)
        return 0;

    /* The details would tell a stranger which private names exist. */
    log_warn("fetch %.200s: %s, status %ld", url, curl_easy_strerror(result), status);
    return error_set(err, ERR_INVALID,
                     "the client's metadata document could not be fetched from a "
                     "public address, without redirects, within 5 s and 16 KiB");
}

static int read_document(struct request *req, const char *url, struct oauth_client *out,
                         struct error *err)
{
    const struct api_settings *settings = &req->call.app->settings;
    if (!settings->fetches_client_documents)
        return error_set(err, ERR_INVALID, "this server fetches no metadata documents: register");
    const char *path = strchr(url + strlen("https://"), '/');
    if (redirect_check(url, &(struct setting_list){ 0 }, err) < 0 || !path || !path[1] ||
        strstr(path, "/../") || strstr(path, "/./"))
        return error_set(err, ERR_INVALID,
                         "a client_id that is a URL must be plain and have a path");

    auto_buffer struct buffer text = { 0 };
    if (client_pace(&req->call, "fetches", err) < 0 ||
        fetch(url, settings->oauth_ca, &text, err) < 0)
        return -1;
    json_t *document = json_parse(&req->arena, (struct bytes){ text.data, text.len }, err);
    if (!text_equal(json_string_value(json_object_get(document, "client_id")), url) ||
        !json_is_string(json_object_get(document, "client_name")))
        return error_set(
            err, ERR_INVALID,
            "the metadata document must be JSON with that client_id and a client_name");
    if (client_metadata_read(req, document, out, err) < 0)
        return -1;
    out->id = url;
    return client_remember(&req->call, out, err);
}

int client_resolve(struct request *req, const char *id, struct oauth_client *out, struct error *err)
{
    if (client_find(&req->call, id, out, err) == 0)
        return 0;
    if (err->code != ERR_NOT_FOUND)
        return -1;
    if (client_is_document(id))
        return read_document(req, id, out, err);
    return error_set(err, ERR_INVALID,
                     "the app is not registered here, or no longer: add it again");
}
