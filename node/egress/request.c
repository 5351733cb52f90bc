#include "egress/request.h"

#include <strings.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define TOKEN "!#$%&'*+-.^_`|~" DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NUMBER_DIGITS_MAX 15

struct headers {
    struct request_head head;
    unsigned hosts, framings;
};

/* A copy with "\n" for each CRLF, or NULL if there is any other control character but a tab. */
static char *lines_new(struct bytes text)
{
    const uint8_t *bytes = text.data;
    auto_free char *lines = xmalloc(text.len + 1);
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (bytes[i] == '\r' && i + 1 < text.len && bytes[i + 1] == '\n')
            i++;
        else if ((bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == 0x7f)
            return NULL;
        lines[len++] = (char)bytes[i];
    }
    lines[len] = '\0';
    return TAKE(lines);
}

static bool is_all(const char *text, const char *characters)
{
    return text && *text && !text[strspn(text, characters)];
}

static bool parse_authority(const char *text, struct domain *out)
{
    size_t name_len = strcspn(text, ":");
    return (!text[name_len] || is_all(text + name_len + 1, DIGITS)) &&
           domain_parse(text, name_len, out);
}

/* Leaves only the name in `line`, and returns the value or NULL. */
static char *split_header(char *line)
{
    char *value = line;
    return is_all(strsep(&value, ":"), TOKEN) && value ? text_trim(value) : NULL;
}

static bool parse_header(char *line, struct headers *headers)
{
    const char *value = split_header(line);
    if (!value)
        return false;
    if (strcasecmp(line, "Host") == 0)
        return ++headers->hosts == 1 && parse_authority(value, &headers->head.host);
    if (strcasecmp(line, "Transfer-Encoding") == 0) {
        headers->head.is_chunked = true;
        return ++headers->framings == 1 && strcasecmp(value, "chunked") == 0;
    }
    if (strcasecmp(line, "Content-Length") == 0) {
        headers->head.body_len = strtoull(value, NULL, 10);
        return ++headers->framings == 1 && is_all(value, DIGITS) &&
               strlen(value) <= NUMBER_DIGITS_MAX;
    }
    return true;
}

/* A server goes by the host in a whole URL, and ignores the header. */
static bool target_agrees(char *target, const struct domain *host)
{
    static const char scheme[] = "http://";
    if (*target == '/' || text_equal(target, "*"))
        return true;
    if (!text_after(target, scheme))
        return false;

    char *rest = target + strlen(scheme);
    struct domain named;
    return parse_authority(strsep(&rest, "/"), &named) && text_equal(named.text, host->text);
}

bool request_parse_head(struct bytes head, struct request_head *out)
{
    auto_free char *lines = lines_new(head);
    char *rest = lines;
    char *version = strsep(&rest, "\n");
    const char *method = strsep(&version, " ");
    char *target = strsep(&version, " ");
    if (!version || !is_all(method, TOKEN) || strcasecmp(method, "CONNECT") == 0)
        return false;

    struct headers headers = { .head.wants_head_only = text_equal(method, "HEAD") };
    for (char *line; (line = strsep(&rest, "\n")) && *line;)
        if (!parse_header(line, &headers))
            return false;

    bool version_fits = text_equal(version, "HTTP/1.1") ||
                        (text_equal(version, "HTTP/1.0") && !headers.head.is_chunked);
    if (!version_fits || headers.hosts == 0 || !target_agrees(target, &headers.head.host))
        return false;
    *out = headers.head;
    return true;
}

bool request_parse_chunk_size(struct bytes line, uint64_t *out)
{
    auto_free char *text = lines_new(line);
    size_t digits = text ? strspn(text, DIGITS "abcdefABCDEF") : 0;
    /* An unclosed quote in an extension would carry some servers past the end of the line. */
    if (digits == 0 || digits > NUMBER_DIGITS_MAX ||
        !(text[digits] == '\n' || (text[digits] == ';' && !strchr(text, '"'))))
        return false;
    *out = strtoull(text, NULL, 16);
    return true;
}

bool request_is_trailer(struct bytes line)
{
    auto_free char *text = lines_new(line);
    return text && split_header(text) && strcasecmp(text, "Host") != 0;
}
