paddock_library(tls ROOT .. LINKS base PACKAGES gnutls)
