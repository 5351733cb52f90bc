/* Errors: a function returns 0 or -1 and fills its last argument. */
#pragma once

/* The numbers travel between programs and are stored: only ever add to them. */
enum error_code {
    ERR_INTERNAL = 1,
    ERR_INVALID = 2,
    ERR_UNAUTHENTICATED = 3,
    ERR_FORBIDDEN = 4,
    ERR_NOT_FOUND = 5,
    ERR_EXISTS = 6,
    ERR_CONFLICT = 7, /* not in a state that allows this */
    ERR_TOO_LARGE = 8,
    ERR_LIMIT = 9, /* a rate limit, a quota or a full table */
    ERR_NO_SPACE = 10,
    ERR_UNSUPPORTED = 11,
    ERR_UNAVAILABLE = 12, /* worth trying again */
    ERR_TIMEOUT = 13,
    ERR_CANCELLED = 14,
    ERR_CLOSED = 15, /* the peer hung up or the connection broke */
    ERR_GONE = 16,   /* the sandbox has ended or never was */
    ERR_PAUSED = 17,
    ERR_PORT_CLOSED = 18,
    ERR_METHOD = 19,       /* the path exists, but not with this HTTP method */
    ERR_KEY_MISMATCH = 20, /* an idempotency key was used for another request */
    ERR_BAD_REPLY = 21,    /* a server in a sandbox broke off, or broke its protocol */
};

/* The message is safe to show the caller, and cut to fit. */
struct error {
    enum error_code code;
    char message[512];
};

/* How a code looks from outside. */
struct error_form {
    int http_status;
    const char *name;         /* `error_code` in REST bodies */
    const char *connect_name; /* `code` in the Connect protocol */
};

/* An unknown code gets the form of ERR_INTERNAL. */
const struct error_form *error_form(enum error_code code);

/* The code that best describes a failed file or socket call. */
enum error_code error_code_of_errno(int number);

/*
 * These always yield -1, so a caller can fail in one statement, and keep errno. They are macros so
 * that the compiler and the analyzer see the -1. Arguments may point into `err` itself.
 */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), error_failure())
/* Appends ": " and the text of errno. The code is ERR_NO_SPACE or ERR_INTERNAL. */
#define error_system(err, ...) (error_format_system(err, __VA_ARGS__), error_failure())
/* Puts context and ": " before the message, keeping the code. */
#define error_wrap(err, ...) (error_format_wrap(err, __VA_ARGS__), error_failure())

static inline int error_failure(void)
{
    return -1;
}

void error_format(struct error *err, enum error_code code, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
void error_format_system(struct error *err, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));
void error_format_wrap(struct error *err, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));
