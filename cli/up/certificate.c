#include "up/certificate.h"

#include <gnutls/x509.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/id.h"

#define AUTHORITY_KEY_FILE "secrets/ca-key.pem"
#define DAY_S ((time_t)24 * 60 * 60)
#define AUTHORITY_DAYS 3650
#define SERVER_DAYS 397 /* the longest that every browser accepts */

#define auto_identity __attribute__((cleanup(identity_release)))

struct identity {
    gnutls_x509_crt_t certificate;
    gnutls_x509_privkey_t key;
};

static const char *const server_names[] = {
    CLUSTER_DOMAIN,
    "*." CLUSTER_DOMAIN,
    "*." CLUSTER_REGION "." CLUSTER_DOMAIN,
    "localhost",
};
static const unsigned char loopback[] = { 127, 0, 0, 1 };
static const unsigned char loopback_network[] = { 127, 0, 0, 0, 255, 0, 0, 0 };

/* Functions here that take no `err` return a GnuTLS status, and this passes a failure up. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        if (status_ < 0)                                                                           \
            return status_;                                                                        \
    } while (0)

static void identity_release(struct identity *identity)
{
    gnutls_x509_crt_deinit(identity->certificate);
    gnutls_x509_privkey_deinit(identity->key);
}

static int identity_init(struct identity *identity)
{
    TRY(gnutls_x509_crt_init(&identity->certificate));
    return gnutls_x509_privkey_init(&identity->key);
}

/* A new key, and the fields that every certificate has. */
static int identity_generate(struct identity *identity, const char *name, int days)
{
    TRY(identity_init(identity));
    gnutls_x509_crt_t certificate = identity->certificate;
    unsigned char serial[16], key_id[20];
    size_t key_id_len = sizeof key_id;
    random_fill(serial, sizeof serial);
    serial[0] = (serial[0] & 0x3f) | 0x40; /* positive, and without a leading zero */
    time_t start = time(NULL) - DAY_S;

    TRY(gnutls_x509_privkey_generate(identity->key, GNUTLS_PK_ECDSA,
                                     GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0));
    TRY(gnutls_x509_crt_set_version(certificate, 3));
    TRY(gnutls_x509_crt_set_serial(certificate, serial, sizeof serial));
    TRY(gnutls_x509_crt_set_activation_time(certificate, start));
    TRY(gnutls_x509_crt_set_expiration_time(certificate, start + days * DAY_S));
    TRY(gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                      strlen(name)));
    TRY(gnutls_x509_crt_set_key(certificate, identity->key));
    TRY(gnutls_x509_crt_get_key_id(certificate, 0, key_id, &key_id_len));
    return gnutls_x509_crt_set_subject_key_id(certificate, key_id, key_id_len);
}

/* Whoever trusts the authority trusts it for this machine alone, even if its key gets out. */
static int constrain_names(gnutls_x509_crt_t certificate, gnutls_x509_name_constraints_t names)
{
    const gnutls_datum_t domain = { (unsigned char *)"localhost", strlen("localhost") };
    const gnutls_datum_t network = { (unsigned char *)loopback_network, sizeof loopback_network };
    TRY(gnutls_x509_name_constraints_add_permitted(names, GNUTLS_SAN_DNSNAME, &domain));
    TRY(gnutls_x509_name_constraints_add_permitted(names, GNUTLS_SAN_IPADDRESS, &network));
    return gnutls_x509_crt_set_name_constraints(certificate, names, 1);
}

static int authority_generate(struct identity *authority)
{
    /* Trust stores look authorities up by name, so those of two clusters must differ in it. */
    auto_free char *name = xasprintf("Paddock local CA %.8s", id_new().text);
    TRY(identity_generate(authority, name, AUTHORITY_DAYS));
    gnutls_x509_crt_t certificate = authority->certificate;

    gnutls_x509_name_constraints_t names;
    TRY(gnutls_x509_name_constraints_init(&names));
    int constrained = constrain_names(certificate, names);
    gnutls_x509_name_constraints_deinit(names);
    TRY(constrained);
    TRY(gnutls_x509_crt_set_basic_constraints(certificate, 1, 0));
    TRY(gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_KEY_CERT_SIGN | GNUTLS_KEY_CRL_SIGN));
    return gnutls_x509_crt_sign2(certificate, certificate, authority->key, GNUTLS_DIG_SHA256, 0);
}

static int server_generate(struct identity *server, const struct identity *authority)
{
    TRY(identity_generate(server, CLUSTER_DOMAIN, SERVER_DAYS));
    gnutls_x509_crt_t certificate = server->certificate;
    unsigned char key_id[64];
    size_t key_id_len = sizeof key_id;

    for (size_t i = 0; i < ARRAY_LEN(server_names); i++)
        TRY(gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, server_names[i],
                                                 strlen(server_names[i]), GNUTLS_FSAN_APPEND));
    TRY(gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, loopback,
                                             sizeof loopback, GNUTLS_FSAN_APPEND));
    TRY(gnutls_x509_crt_set_basic_constraints(certificate, 0, -1));
    TRY(gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_DIGITAL_SIGNATURE));
    TRY(gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0));
    TRY(gnutls_x509_crt_get_subject_key_id(authority->certificate, key_id, &key_id_len, NULL));
    TRY(gnutls_x509_crt_set_authority_key_id(certificate, key_id, key_id_len));
    return gnutls_x509_crt_sign2(certificate, authority->certificate, authority->key,
                                 GNUTLS_DIG_SHA256, 0);
}

struct pem {
    char certificate[4 * KIB], key[KIB];
};

static int identity_export(const struct identity *identity, struct pem *pem)
{
    size_t certificate_size = sizeof pem->certificate, key_size = sizeof pem->key;
    TRY(gnutls_x509_crt_export(identity->certificate, GNUTLS_X509_FMT_PEM, pem->certificate,
                               &certificate_size));
    return gnutls_x509_privkey_export(identity->key, GNUTLS_X509_FMT_PEM, pem->key, &key_size);
}

static int identity_import(struct identity *identity, const struct buffer *certificate,
                           const struct buffer *key)
{
    const gnutls_datum_t certificate_pem = { (unsigned char *)certificate->data, certificate->len };
    const gnutls_datum_t key_pem = { (unsigned char *)key->data, key->len };
    TRY(identity_init(identity));
    TRY(gnutls_x509_crt_import(identity->certificate, &certificate_pem, GNUTLS_X509_FMT_PEM));
    return gnutls_x509_privkey_import(identity->key, &key_pem, GNUTLS_X509_FMT_PEM);
}

static int check(int status, const char *task, struct error *err)
{
    return status < 0 ? error_set(err, ERR_INTERNAL, "%s: %s", task, gnutls_strerror(status)) : 0;
}

static int authority_create(const struct layout *layout, struct identity *authority,
                            struct error *err)
{
    struct pem pem = { 0 };
    if (check(authority_generate(authority), "make the local CA", err) < 0 ||
        check(identity_export(authority, &pem), "encode the local CA", err) < 0)
        return -1;
    /* The key goes first: the certificate is what says that an authority exists. */
    if (file_replace(AT_FDCWD, layout_path(layout, AUTHORITY_KEY_FILE), pem.key, strlen(pem.key),
                     0600, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, layout_path(layout, AUTHORITY_FILE), pem.certificate,
                        strlen(pem.certificate), 0644, err);
}

static int authority_open(const struct layout *layout, struct identity *authority,
                          struct error *err)
{
    const char *path = layout_path(layout, AUTHORITY_FILE);
    auto_buffer struct buffer certificate = { 0 };
    auto_buffer struct buffer key = { 0 };
    if (file_read(AT_FDCWD, path, 64 * KIB, &certificate, err) < 0)
        return err->code == ERR_NOT_FOUND ? authority_create(layout, authority, err) : -1;
    if (file_read(AT_FDCWD, layout_path(layout, AUTHORITY_KEY_FILE), 64 * KIB, &key, err) < 0 ||
        check(identity_import(authority, &certificate, &key), "decode it", err) < 0)
        return error_wrap(err, "the local CA is damaged (remove %s to get a new one)", path);
    return 0;
}

int certificate_issue(const struct layout *layout, struct account reader, struct error *err)
{
    auto_identity struct identity authority = { 0 };
    auto_identity struct identity server = { 0 };
    struct pem pem = { 0 };
    if (authority_open(layout, &authority, err) < 0 ||
        check(server_generate(&server, &authority), "make the HTTPS certificate", err) < 0 ||
        check(identity_export(&server, &pem), "encode the HTTPS certificate", err) < 0 ||
        account_write_file(reader, layout_run_path(layout, SERVER_KEY_FILE), pem.key, err) < 0)
        return -1;
    return account_write_file(reader, layout_run_path(layout, SERVER_CERTIFICATE_FILE),
                              pem.certificate, err);
}
