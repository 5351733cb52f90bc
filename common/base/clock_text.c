/* Times and durations in their written forms. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/written.h"

#define EARLIEST_UNIX_MS INT64_C(-62167219200000)

struct time_text time_format(int64_t unix_ms)
{
    int ms = (int)((unix_ms % 1000 + 1000) % 1000);
    time_t seconds = (unix_ms - ms) / 1000;
    struct tm utc = { 0 };
    gmtime_r(&seconds, &utc);

    struct time_text out = { "" };
    snprintf(out.text, sizeof out.text, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", utc.tm_year + 1900,
             utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, ms);
    return out;
}

/* Reads ".123456" as 123. */
static int read_fraction(const char **at)
{
    int ms = 0;
    if ((**at != '.' && **at != ',') || !isdigit((unsigned char)(*at)[1]))
        return 0;
    (*at)++;
    for (int scale = 100; isdigit((unsigned char)**at); (*at)++, scale /= 10)
        ms += (**at - '0') * scale;
    return ms;
}

/* Exactly so many digits: strptime would take "26-10-14" for the year 26. */
static bool read_digits(const char **at, int count, int most, int *out)
{
    for (*out = 0; count > 0 && isdigit((unsigned char)**at); count--)
        *out = *out * 10 + *(*at)++ - '0';
    return count == 0 && *out <= most;
}

static bool skip_one_of(const char **at, const char *characters)
{
    bool found = **at && strchr(characters, **at);
    *at += found;
    return found;
}

static bool read_date(const char **at, struct tm *out)
{
    bool is_date = read_digits(at, 4, 9999, &out->tm_year) && skip_one_of(at, "-") &&
                   read_digits(at, 2, 12, &out->tm_mon) && skip_one_of(at, "-") &&
                   read_digits(at, 2, 31, &out->tm_mday);
    out->tm_year -= 1900;
    return is_date && out->tm_mon-- > 0;
}

static bool read_time_of_day(const char **at, struct tm *out, int *ms)
{
    if (!read_digits(at, 2, 23, &out->tm_hour) || !skip_one_of(at, ":") ||
        !read_digits(at, 2, 59, &out->tm_min))
        return false;
    if (!skip_one_of(at, ":"))
        return true;
    bool has_seconds = read_digits(at, 2, 60, &out->tm_sec);
    *ms = read_fraction(at);
    return has_seconds;
}

/* Other abbreviations, such as CST or IST, each name several zones. */
static bool read_zone(const char *at, int *offset_s)
{
    skip_one_of(&at, " ");
    if (!strcasecmp(at, "Z") || !strcasecmp(at, "UTC") || !strcasecmp(at, "GMT"))
        return true;

    int sign = *at == '-' ? -1 : 1, hours, minutes = 0;
    if (!skip_one_of(&at, "+-") || !read_digits(&at, 2, 23, &hours))
        return false;
    if ((skip_one_of(&at, ":") || *at) && !read_digits(&at, 2, 59, &minutes))
        return false;
    *offset_s = sign * (hours * 3600 + minutes * 60);
    return !*at;
}

/* Any other length may as well be a duration, a date without dashes or another unit. */
static int parse_unix_time(const char *text, size_t digits, int64_t *unix_ms, struct error *err)
{
    const char *rest = text + digits;
    int64_t whole = strtoll(text, NULL, 10), fraction_ms = read_fraction(&rest);
    if (*rest || *text == '0' || (digits != 10 && digits != 13))
        return error_set(err, ERR_INVALID,
                         "'%s' is neither Unix seconds (10 digits) nor milliseconds (13)", text);
    *unix_ms = digits == 10 ? whole * 1000 + fraction_ms : whole;
    return 0;
}

int time_parse(const char *text, int64_t *unix_ms, struct error *err)
{
    size_t digits = strspn(text, "0123456789");
    if (digits > 0 && (!text[digits] || text[digits] == '.'))
        return parse_unix_time(text, digits, unix_ms, err);

    struct tm given = { 0 };
    int ms = 0, offset_s = 0;
    const char *at = text;
    if (!read_date(&at, &given) || !skip_one_of(&at, "Tt ") || !read_time_of_day(&at, &given, &ms))
        return error_set(err, ERR_INVALID, "'%s' is not a time like 2030-01-31T12:00:00Z", text);
    if (!read_zone(at, &offset_s))
        return error_set(err, ERR_INVALID, "'%s' must end in Z or an offset like +02:00", text);

    int day = given.tm_mday, second = given.tm_sec;
    given.tm_sec = 0; /* or a leap second would look like a wrong day */
    time_t minute = timegm(&given);
    if (given.tm_mday != day)
        return error_set(err, ERR_INVALID, "'%s' names a day that its month lacks", text);
    int64_t whole_ms = ((int64_t)minute + second - offset_s) * 1000;
    if (whole_ms < EARLIEST_UNIX_MS || whole_ms > LATEST_UNIX_MS)
        return error_set(err, ERR_INVALID, "'%s' is outside the years 0000 to 9999 in UTC", text);
    *unix_ms = whole_ms + ms;
    return 0;
}

/* 0 if it is no unit of time. */
static int64_t ms_in(char *unit)
{
    static const struct {
        const char *names;
        int64_t ms;
    } units[] = {
        { "ms, msec, millisecond, milliseconds", 1 },
        { "s, sec, secs, second, seconds", 1000 },
        { "m, min, mins, minute, minutes", 60000 },
        { "h, hr, hrs, hour, hours", 3600000 },
        { "d, day, days", 86400000 },
        { "w, week, weeks", 604800000 },
    };

    if (text_equal(unit, "M")) /* a month to systemd, and a minute to others */
        return 0;
    text_lower(unit);
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (text_lists(units[i].names, unit, strlen(unit)))
            return units[i].ms;
    }
    return 0;
}

static int refuse_duration(const char *text, struct error *err)
{
    return error_set(err, ERR_INVALID, "'%s' is not a duration like 1800, 30m or 1h", text);
}

int duration_parse(const char *text, int64_t *duration_ms, struct error *err)
{
    int64_t total = 0;
    const char *at = text;
    do {
        bool is_first = at == text;
        struct quantity part;
        if (!written_quantity(&at, &part) || part.amount > INT32_MAX)
            return refuse_duration(text, err);
        int64_t unit_ms = is_first && !*at && !*part.unit ? 1000 : ms_in(part.unit);
        /* The microsecond makes up for a fraction, such as 4.35, that no double holds. */
        int64_t part_ms = (int64_t)(part.amount * (double)unit_ms + 0.001);
        if (!unit_ms || __builtin_add_overflow(total, part_ms, &total))
            return refuse_duration(text, err);
    } while (*at);

    *duration_ms = total;
    return 0;
}
