#include "up/certificate.h"

#include <string.h>

#include "base/file.h"
#include "base/id.h"
#include "tls/identity.h"

#define AUTHORITY_KEY_FILE "secrets/ca-key.pem"
#define AUTHORITY_DAYS 3650
#define SERVER_DAYS 397 /* the longest that every browser accepts */

static const char *const server_names[] = {
    CLUSTER_DOMAIN,
    "*." CLUSTER_DOMAIN,
    "*." CLUSTER_REGION "." CLUSTER_DOMAIN,
    "localhost",
};
static const unsigned char loopback[] = { 127, 0, 0, 1 };
static const unsigned char loopback_network[] = { 127, 0, 0, 0, 255, 0, 0, 0 };

/* Whoever trusts the authority trusts it for this machine alone, even if its key gets out. */
static int constrain_names(gnutls_x509_crt_t certificate, gnutls_x509_name_constraints_t names)
{
    const gnutls_datum_t domain = { (unsigned char *)"localhost", strlen("localhost") };
    const gnutls_datum_t network = { (unsigned char *)loopback_network, sizeof loopback_network };
    TLS_TRY(gnutls_x509_name_constraints_add_permitted(names, GNUTLS_SAN_DNSNAME, &domain));
    TLS_TRY(gnutls_x509_name_constraints_add_permitted(names, GNUTLS_SAN_IPADDRESS, &network));
    return gnutls_x509_crt_set_name_constraints(certificate, names, 1);
}

static int authority_generate(struct tls_identity *authority)
{
    /* Trust stores look authorities up by name, so those of two clusters must differ in it. */
    auto_free char *name = xasprintf("Paddock local CA %.8s", id_new().text);
    TLS_TRY(tls_identity_generate(authority, name, AUTHORITY_DAYS));
    gnutls_x509_crt_t certificate = authority->certificate;

    gnutls_x509_name_constraints_t names;
    TLS_TRY(gnutls_x509_name_constraints_init(&names));
    int constrained = constrain_names(certificate, names);
    gnutls_x509_name_constraints_deinit(names);
    TLS_TRY(constrained);
    TLS_TRY(gnutls_x509_crt_set_basic_constraints(certificate, 1, 0));
    TLS_TRY(
        gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_KEY_CERT_SIGN | GNUTLS_KEY_CRL_SIGN));
    return gnutls_x509_crt_sign2(certificate, certificate, authority->key, GNUTLS_DIG_SHA256, 0);
}

static int server_generate(struct tls_identity *server, const struct tls_identity *authority)
{
    TLS_TRY(tls_identity_generate(server, CLUSTER_DOMAIN, SERVER_DAYS));
    gnutls_x509_crt_t certificate = server->certificate;
    unsigned char key_id[64];
    size_t key_id_len = sizeof key_id;

    for (size_t i = 0; i < ARRAY_LEN(server_names); i++)
        TLS_TRY(gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME,
                                                     server_names[i], strlen(server_names[i]),
                                                     GNUTLS_FSAN_APPEND));
    TLS_TRY(gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, loopback,
                                                 sizeof loopback, GNUTLS_FSAN_APPEND));
    TLS_TRY(gnutls_x509_crt_set_basic_constraints(certificate, 0, -1));
    TLS_TRY(gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_DIGITAL_SIGNATURE));
    TLS_TRY(gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0));
    TLS_TRY(gnutls_x509_crt_get_subject_key_id(authority->certificate, key_id, &key_id_len, NULL));
    TLS_TRY(gnutls_x509_crt_set_authority_key_id(certificate, key_id, key_id_len));
    return gnutls_x509_crt_sign2(certificate, authority->certificate, authority->key,
                                 GNUTLS_DIG_SHA256, 0);
}

static int authority_create(const struct layout *layout, struct tls_identity *authority,
                            struct error *err)
{
    struct tls_pem pem = { 0 };
    if (tls_check(authority_generate(authority), "make the local CA", err) < 0 ||
        tls_check(tls_identity_export(authority, &pem), "encode the local CA", err) < 0)
        return -1;
    /* The key goes first: the certificate is what says that an authority exists. */
    if (file_replace(AT_FDCWD, layout_path(layout, AUTHORITY_KEY_FILE), pem.key, strlen(pem.key),
                     0600, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, layout_path(layout, AUTHORITY_FILE), pem.certificate,
                        strlen(pem.certificate), 0644, err);
}

static int authority_open(const struct layout *layout, struct tls_identity *authority,
                          struct error *err)
{
    const char *path = layout_path(layout, AUTHORITY_FILE);
    auto_buffer struct buffer certificate = { 0 };
    auto_buffer struct buffer key = { 0 };
    if (file_read(AT_FDCWD, path, 64 * KIB, &certificate, err) < 0)
        return err->code == ERR_NOT_FOUND ? authority_create(layout, authority, err) : -1;
    if (file_read(AT_FDCWD, layout_path(layout, AUTHORITY_KEY_FILE), 64 * KIB, &key, err) < 0 ||
        tls_check(tls_identity_import(authority, buffer_text(&certificate), buffer_text(&key)),
                  "decode it", err) < 0)
        return error_wrap(err, "the local CA is damaged (remove %s to get a new one)", path);
    return 0;
}

int certificate_issue(const struct layout *layout, struct account reader, struct error *err)
{
    auto_tls_identity struct tls_identity authority = { 0 };
    auto_tls_identity struct tls_identity server = { 0 };
    struct tls_pem pem = { 0 };
    if (authority_open(layout, &authority, err) < 0 ||
        tls_check(server_generate(&server, &authority), "make the HTTPS certificate", err) < 0 ||
        tls_check(tls_identity_export(&server, &pem), "encode the HTTPS certificate", err) < 0 ||
        account_write_file(reader, layout_run_path(layout, SERVER_KEY_FILE), pem.key, err) < 0)
        return -1;
    return account_write_file(reader, layout_run_path(layout, SERVER_CERTIFICATE_FILE),
                              pem.certificate, err);
}
