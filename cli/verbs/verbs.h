/* The verbs that talk to an API. */
#pragma once

#include "client/rest.h"
#include "verb.h"

extern const struct verb verb_login, verb_logout;
extern const struct verb verb_create, verb_list, verb_get, verb_kill;
extern const struct verb verb_exec, verb_shell, verb_cp, verb_logs, verb_metrics;
extern const struct verb verb_pause, verb_resume, verb_timeout, verb_keepalive, verb_lifecycle;
extern const struct verb verb_snapshot_create, verb_snapshot_list, verb_snapshot_delete;
extern const struct verb verb_fork, verb_rollback, verb_network;
extern const struct verb verb_expose, verb_unexpose, verb_ports, verb_forward;
extern const struct verb verb_metadata, verb_keep, verb_cleanup, verb_recover;
extern const struct verb verb_policy_set, verb_policy_list, verb_policy_delete;
extern const struct verb verb_run, verb_languages;
extern const struct verb verb_templates, verb_types, verb_template_build;
extern const struct verb verb_template_builds, verb_template_tag, verb_template_untag;
extern const struct verb verb_template_delete;
extern const struct verb verb_app_list, verb_app_disconnect;
extern const struct verb verb_key_create, verb_key_list, verb_key_update, verb_key_rotate;
extern const struct verb verb_key_revoke, verb_audit, verb_usage;
extern const struct verb verb_tenant_create, verb_tenant_list, verb_tenant_get, verb_tenant_update;
extern const struct verb verb_tenant_delete;
extern const struct verb verb_node_token, verb_node_list, verb_node_get, verb_node_cordon;
extern const struct verb verb_node_uncordon, verb_node_drain, verb_node_remove, verb_node_release;
