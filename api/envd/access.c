#include "envd/access.h"

#include "base/clock.h"
#include "base/id.h"
#include "base/text.h"
#include "envd/signature.h"
#include "envd/transfer.h"
#include "http/address.h"
#include "http/router.h"
#include "service/token.h"

#define MAX_USER_LEN 256

static int read_user(struct request *req, const char **out, struct error *err)
{
    struct pair basic = { 0 };
    int found = basic_parse(&req->arena, request_header(req, "Authorization"), &basic);
    if (found < 0 || (found && strlen(basic.key) > MAX_USER_LEN))
        return error_set(err, ERR_UNAUTHENTICATED, "Authorization must be Basic, of '<user>:'");
    *out = basic.key;
    return 0;
}

static int as_gone(int result, struct error *err)
{
    if (result < 0 && err->code == ERR_NOT_FOUND)
        err->code = ERR_GONE;
    return result;
}

static bool is_given_token(const void *given, const char *token)
{
    return given && secret_equal(given, strlen(given), token, strlen(token));
}

static int check_key(struct request *req, const char *id_or_name, struct sandbox *out,
                     struct error *err)
{
    if (call_authenticate(&req->call, request_key(req), err) < 0)
        return -1;
    return as_gone(sandbox_find(&req->call, id_or_name, out, err), err);
}

static int check_token(struct request *req, const char *id, const char *token, struct sandbox *out,
                       struct error *err)
{
    if (as_gone(sandbox_find_unowned(&req->call, id, out, err), err) < 0)
        return -1;
    if (req->route->action->scope == SCOPE_PUBLIC)
        return 0;
    if (token_admit(&req->call, out, (struct proof){ is_given_token, token }, err) == 0)
        return 0;
    if (err->code == ERR_UNAUTHENTICATED && !token)
        return error_set(err, ERR_UNAUTHENTICATED,
                         "send the sandbox's token as X-Access-Token, or an API key as X-API-Key");
    return -1;
}

static bool is_signing_token(const void *url, const char *token)
{
    return signature_matches(url, token);
}

static int check_signature(struct request *req, const char *id, struct sandbox *out,
                           struct error *err)
{
    /* Decoded as for the handler, or a name in another spelling would escape the signature. */
    struct transfer_args args = { 0 };
    if (fields_decode_texts(transfer_fields, &req->query, &req->arena, &args, err) < 0)
        return -1;
    struct signed_url url = {
        .path = args.path,
        .operation = text_equal(req->method, "POST") ? "write" : "read",
        .user = args.user,
        .expiry = args.expiry,
    };
    int64_t expiry_s = INT64_MAX;
    if (!signature_decode(args.signature, url.digest))
        return error_set(err, ERR_UNAUTHENTICATED, "invalid signature");
    if (url.expiry && !text_to_int(url.expiry, &expiry_s))
        return error_set(err, ERR_INVALID, "signature_expiration must be a Unix time in seconds");
    if (expiry_s < clock_unix_ms() / 1000)
        return error_set(err, ERR_UNAUTHENTICATED, "signature is already expired");

    struct proof proof = { is_signing_token, &url };
    if ((id || token_search(&req->call, proof, &id, err) == 0) &&
        as_gone(sandbox_find_unowned(&req->call, id, out, err), err) == 0 &&
        token_admit(&req->call, out, proof, err) == 0)
        return 0;
    return err->code == ERR_UNAUTHENTICATED ? error_set(err, err->code, "invalid signature") : -1;
}

int access_check(struct request *req, struct access *out, struct error *err)
{
    const char *id = address_of_request(req).sandbox_id;
    const char *token = request_header(req, "X-Access-Token");
    bool has_token = !text_is_empty(token), has_key = !text_is_empty(request_key(req));
    bool is_files = text_equal(req->route->path, "/files");
    bool is_signed = is_files && pairs_get(&req->query, "signature");

    /* The user is part of what was signed, so no header may name another. */
    if (is_signed && (!id || (!has_token && !has_key)))
        return check_signature(req, id, &out->sandbox, err);
    if (!id)
        return error_set(err, is_files ? ERR_UNAUTHENTICATED : ERR_INVALID,
                         "the request names no sandbox: send E2b-Sandbox-Id%s",
                         is_files ? ", or sign the URL" : "");
    if (read_user(req, &out->user, err) < 0)
        return -1;
    if (has_key && !has_token)
        return check_key(req, id, &out->sandbox, err);
    return check_token(req, id, has_token ? token : NULL, &out->sandbox, err);
}
