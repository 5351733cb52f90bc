#include "base/fd.h"
#include "client/local.h"
#include "output.h"
#include "up/announce.h"
#include "up/cluster.h"
#include "up/process.h"
#include "up/requirements.h"
#include "up/verbs.h"

struct down_options {
    const char *dir;
};

static const struct setting settings[] = {
    { "dir", SETTING_TEXT, offsetof(struct down_options, dir), DEFAULT_CLUSTER_DIR,
      .value_name = "DIR", .help = "The folder that 'paddock up' was given" },
    { 0 },
};

static int run_down(struct call *call, struct error *err)
{
    const struct down_options *options = call->options;
    struct layout layout;
    auto_fd int lock = -1;

    if (require_root("down", err) < 0)
        return -1;
    if (layout_init(&layout, call->arena, options->dir, err) < 0 ||
        require_trusted_folder(layout.dir, err) < 0 ||
        layout_lock_for_down(&layout, &lock, err) < 0) {
        if (err->code != ERR_NOT_FOUND)
            return -1;
        output_line("No cluster in %s.", options->dir);
        return 0;
    }

    struct supervisor supervisor;
    supervisor_init(&supervisor, &layout);
    pid_file_remove(layout_path(&layout, "run/up"));
    if (cluster_clear(&layout, err) < 0 || cluster_purge(&supervisor, err) < 0)
        return -1;
    if (announce_withdraw(&layout, err) < 0 && err->code != ERR_EXISTS)
        return -1;
    output_line("Paddock is down. Its keys, history and logs stay in %s.", layout.dir);
    return 0;
}

const struct verb verb_down = {
    .name = "down",
    .summary =
        "Stop the cluster, and kill every sandbox\n\n"
        "Removes every mount, link, rule and cgroup that it made. Safe to repeat.",
    .settings = settings,
    .options_size = sizeof(struct down_options),
    .local = true,
    .run = run_down,
};
