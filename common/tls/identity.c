#include "tls/identity.h"

#include <gnutls/crypto.h>
#include <string.h>
#include <time.h>

#include "base/id.h"

#define DAY_S ((time_t)24 * 60 * 60)
#define PINNED_DAYS 36500

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){ (unsigned char *)text, strlen(text) };
}

int tls_check(int status, const char *task, struct error *err)
{
    return status < 0 ? error_set(err, ERR_INTERNAL, "%s: %s", task, gnutls_strerror(status)) : 0;
}

void tls_identity_release(struct tls_identity *identity)
{
    gnutls_x509_crt_deinit(identity->certificate);
    gnutls_x509_privkey_deinit(identity->key);
}

static int identity_init(struct tls_identity *identity)
{
    TLS_TRY(gnutls_x509_crt_init(&identity->certificate));
    return gnutls_x509_privkey_init(&identity->key);
}

int tls_identity_generate(struct tls_identity *identity, const char *name, int days)
{
    TLS_TRY(identity_init(identity));
    gnutls_x509_crt_t certificate = identity->certificate;
    unsigned char serial[16], key_id[20];
    size_t key_id_len = sizeof key_id;
    random_fill(serial, sizeof serial);
    serial[0] = (serial[0] & 0x3f) | 0x40; /* positive, and without a leading zero */
    time_t start = time(NULL) - DAY_S;

    TLS_TRY(gnutls_x509_privkey_generate(identity->key, GNUTLS_PK_ECDSA,
                                         GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0));
    TLS_TRY(gnutls_x509_crt_set_version(certificate, 3));
    TLS_TRY(gnutls_x509_crt_set_serial(certificate, serial, sizeof serial));
    TLS_TRY(gnutls_x509_crt_set_activation_time(certificate, start));
    TLS_TRY(gnutls_x509_crt_set_expiration_time(certificate, start + days * DAY_S));
    TLS_TRY(gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                          strlen(name)));
    TLS_TRY(gnutls_x509_crt_set_key(certificate, identity->key));
    TLS_TRY(gnutls_x509_crt_get_key_id(certificate, 0, key_id, &key_id_len));
    return gnutls_x509_crt_set_subject_key_id(certificate, key_id, key_id_len);
}

int tls_identity_import(struct tls_identity *identity, const char *certificate, const char *key)
{
    const gnutls_datum_t certificate_pem = datum_of(certificate), key_pem = datum_of(key);
    TLS_TRY(identity_init(identity));
    TLS_TRY(gnutls_x509_crt_import(identity->certificate, &certificate_pem, GNUTLS_X509_FMT_PEM));
    return gnutls_x509_privkey_import(identity->key, &key_pem, GNUTLS_X509_FMT_PEM);
}

int tls_identity_export(const struct tls_identity *identity, struct tls_pem *pem)
{
    size_t certificate_size = sizeof pem->certificate, key_size = sizeof pem->key;
    TLS_TRY(gnutls_x509_crt_export(identity->certificate, GNUTLS_X509_FMT_PEM, pem->certificate,
                                   &certificate_size));
    return gnutls_x509_privkey_export(identity->key, GNUTLS_X509_FMT_PEM, pem->key, &key_size);
}

static int self_sign(const char *name, struct tls_pem *out)
{
    auto_tls_identity struct tls_identity identity = { 0 };
    TLS_TRY(tls_identity_generate(&identity, name, PINNED_DAYS));
    gnutls_x509_crt_t certificate = identity.certificate;
    TLS_TRY(gnutls_x509_crt_set_basic_constraints(certificate, 0, -1));
    TLS_TRY(gnutls_x509_crt_sign2(certificate, certificate, identity.key, GNUTLS_DIG_SHA256, 0));
    return tls_identity_export(&identity, out);
}

int tls_self_sign(const char *name, struct tls_pem *out, struct error *err)
{
    return tls_check(self_sign(name, out), "make a certificate", err);
}

struct tls_fingerprint tls_fingerprint_of(const gnutls_datum_t *der)
{
    unsigned char digest[32] = { 0 };
    struct tls_fingerprint out;
    gnutls_hash_fast(GNUTLS_DIG_SHA256, der->data, der->size, digest);
    gnutls_hex_encode(&(gnutls_datum_t){ digest, sizeof digest }, out.text,
                      &(size_t){ sizeof out.text });
    return out;
}

int tls_fingerprint_pem(const char *pem, const char *name, struct tls_fingerprint *out,
                        struct error *err)
{
    auto_tls_identity struct tls_identity identity = { 0 };
    gnutls_datum_t text = datum_of(pem), der;
    if (identity_init(&identity) < 0 ||
        gnutls_x509_crt_import(identity.certificate, &text, GNUTLS_X509_FMT_PEM) < 0 ||
        !gnutls_x509_crt_check_hostname(identity.certificate, name) ||
        gnutls_x509_crt_export2(identity.certificate, GNUTLS_X509_FMT_DER, &der) < 0)
        return error_set(err, ERR_INVALID, "certificate must be one for '%s', in PEM", name);
    *out = tls_fingerprint_of(&der);
    gnutls_free(der.data);
    return 0;
}
