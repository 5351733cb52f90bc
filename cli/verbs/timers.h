/* The flags for a sandbox's timers, which `create` and `lifecycle` share. */
#pragma once

#include "client/json.h"

/* As written; NULL leaves each as it is. */
struct timer_options {
    const char *timeout, *on_timeout;
    const char *idle_timeout, *on_idle;
    const char *max_lifetime, *keep_paused;
    bool auto_resume, no_auto_resume;
};

/* Rows of a settings table, for options that start with a struct timer_options. */
/* clang-format off */
#define TIMER_OPTION(member) offsetof(struct timer_options, member), .flag_only = true
#define TIMER_SETTINGS                                                                             \
    { "timeout", SETTING_TEXT, TIMER_OPTION(timeout), .value_name = "TIME|never",                  \
      .help = "Until the deadline, such as 30m or 1800 (at first 5m, if it has no idle timeout)" },\
    { "on-timeout", SETTING_TEXT, TIMER_OPTION(on_timeout), .value_name = "ACTION",                \
      .help = "What the deadline does: kill, pause, or pause-disk, which keeps only files" },      \
    { "idle-timeout", SETTING_TEXT, TIMER_OPTION(idle_timeout), .value_name = "TIME|never",        \
      .help = "How long without a command, file call or connection makes it idle" },               \
    { "on-idle", SETTING_TEXT, TIMER_OPTION(on_idle), .value_name = "ACTION",                      \
      .help = "What idleness does: kill, pause or pause-disk" },                                   \
    { "max-lifetime", SETTING_TEXT, TIMER_OPTION(max_lifetime), .value_name = "TIME|never",        \
      .help = "Kill it this long after it was made, paused or not" },                              \
    { "keep-paused", SETTING_TEXT, TIMER_OPTION(keep_paused), .value_name = "TIME|forever",        \
      .help = "How long it is kept while paused" },                                                \
    { "auto-resume", SETTING_SWITCH, TIMER_OPTION(auto_resume),                                    \
      .help = "Let a command, file call or connection wake it" },                                  \
    { "no-auto-resume", SETTING_SWITCH, TIMER_OPTION(no_auto_resume),                              \
      .help = "Keep it paused until it is resumed" }
/* clang-format on */

int timers_put(json_t *body, const struct timer_options *options, struct error *err);
