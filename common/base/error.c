#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static const struct error_form forms[] = {
    [ERR_INTERNAL] = { 500, "internal", "internal" },
    [ERR_INVALID] = { 400, "invalid_argument", "invalid_argument" },
    [ERR_UNAUTHENTICATED] = { 401, "unauthenticated", "unauthenticated" },
    [ERR_FORBIDDEN] = { 403, "forbidden", "permission_denied" },
    [ERR_NOT_FOUND] = { 404, "not_found", "not_found" },
    [ERR_EXISTS] = { 409, "already_exists", "already_exists" },
    [ERR_CONFLICT] = { 409, "conflict", "failed_precondition" },
    [ERR_TOO_LARGE] = { 413, "too_large", "invalid_argument" },
    [ERR_LIMIT] = { 429, "limit_reached", "resource_exhausted" },
    [ERR_NO_SPACE] = { 507, "no_space", "internal" },
    [ERR_UNSUPPORTED] = { 501, "not_implemented", "unimplemented" },
    [ERR_UNAVAILABLE] = { 503, "unavailable", "unavailable" },
    [ERR_TIMEOUT] = { 504, "timeout", "deadline_exceeded" },
    [ERR_CANCELLED] = { 409, "cancelled", "canceled" },
    [ERR_CLOSED] = { 503, "connection_lost", "unavailable" },
    [ERR_GONE] = { 502, "sandbox_not_found", "unavailable" },
    [ERR_PAUSED] = { 502, "sandbox_paused", "unavailable" },
    [ERR_PORT_CLOSED] = { 502, "port_closed", "unavailable" },
    [ERR_BAD_REPLY] = { 502, "bad_reply", "unavailable" },
    [ERR_METHOD] = { 405, "method_not_allowed", "unimplemented" },
    [ERR_KEY_MISMATCH] = { 409, "idempotency_request_mismatch", "failed_precondition" },
};

const struct error_form *error_form(enum error_code code)
{
    return &forms[code >= ERR_INTERNAL && (size_t)code < ARRAY_LEN(forms) ? code : ERR_INTERNAL];
}

enum error_code error_code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return ERR_NOT_FOUND;
    case EEXIST:
        return ERR_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERR_FORBIDDEN;
    case EINVAL:
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTEMPTY:
        return ERR_INVALID;
    case ENOSPC:
    case EDQUOT:
        return ERR_NO_SPACE;
    case ETIMEDOUT:
        return ERR_TIMEOUT;
    case EPIPE:
    case ECONNRESET:
        return ERR_CLOSED;
    default:
        return ERR_INTERNAL;
    }
}

/* Goes by way of a copy, because the arguments may point into `err`. */
__attribute__((format(printf, 4, 0))) static void
compose(struct error *err, enum error_code code, const char *cause, const char *fmt, va_list args)
{
    int saved_errno = errno;
    struct error fresh = { .code = code };

    vsnprintf(fresh.message, sizeof fresh.message, fmt, args);
    if (cause) {
        size_t used = strlen(fresh.message);
        snprintf(fresh.message + used, sizeof fresh.message - used, ": %s", cause);
    }
    *err = fresh;
    errno = saved_errno;
}

void error_format(struct error *err, enum error_code code, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    compose(err, code, NULL, fmt, args);
    va_end(args);
}

void error_format_system(struct error *err, const char *fmt, ...)
{
    enum error_code code = errno == ENOSPC || errno == EDQUOT ? ERR_NO_SPACE : ERR_INTERNAL;
    va_list args;
    va_start(args, fmt);
    compose(err, code, strerror(errno), fmt, args);
    va_end(args);
}

void error_format_wrap(struct error *err, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    compose(err, err->code, err->message, fmt, args);
    va_end(args);
}
