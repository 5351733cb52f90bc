#include "doctor.h"

#include <stdio.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/text.h"
#include "instance/doctor.h"
#include "net/network.h"

struct report {
    bool as_json;
    struct buffer text;
    bool has_runtime, has_obstacle;
};

static void add_json_text(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, ",\"%s\":", name);
    json_quote(out, value, strlen(value));
}

static void add_line(struct report *report, const char *name, bool is_runtime, bool ok,
                     const char *detail, const char *remedy)
{
    struct buffer *out = &report->text;
    report->has_runtime |= is_runtime && ok;
    report->has_obstacle |= !is_runtime && !ok;
    if (!report->as_json) {
        buffer_printf(out, "%-3s %-10s %s\n", ok ? "ok" : "no", name, detail);
        if (*remedy)
            buffer_printf(out, "%-14s %s\n", "", remedy);
        return;
    }
    buffer_printf(out, "%s{\"ok\":%s,\"runtime\":%s", out->len ? "," : "", ok ? "true" : "false",
                  is_runtime ? "true" : "false");
    add_json_text(out, "name", name);
    add_json_text(out, "detail", detail);
    add_json_text(out, "remedy", remedy);
    buffer_puts(out, "}");
}

static void add_check(const struct instance_check *check, void *report)
{
    add_line(report, check->name, check->is_runtime, check->ok, check->detail, check->remedy);
}

static void check_firewall(struct report *report)
{
    struct network_firewall_report firewall;
    struct error err;
    if (network_check_firewall(&firewall, &err) < 0)
        add_line(report, "firewall", false, false, err.message, "");
    else if (*firewall.problem)
        add_line(report, "firewall", false, false, firewall.problem, firewall.remedy);
    else
        add_line(report, "firewall", false, true, "nothing drops forwarded traffic", "");
}

int doctor_run(const struct agent_config *config, bool as_json, struct error *err)
{
    struct report report = { .as_json = as_json };
    if (geteuid() == 0) {
        const struct instance_host_config host = {
            .dir = config->dir,
            .cache_dir = config->cache_dir,
            .bin_dir = config->bin_dir,
        };
        instance_doctor(&host, add_check, &report);
        check_firewall(&report);
    } else {
        add_line(&report, "root", false, false, "only root can try the runtimes",
                 "run it again with sudo");
    }

    bool ok = report.has_runtime && !report.has_obstacle;
    if (as_json)
        printf("{\"ok\":%s,\"checks\":[%s]}\n", ok ? "true" : "false", buffer_text(&report.text));
    else
        fputs(buffer_text(&report.text), stdout);
    buffer_release(&report.text);
    fflush(stdout);
    return ok ? 0 : error_set(err, ERR_UNSUPPORTED, "this host is not ready to run sandboxes");
}
