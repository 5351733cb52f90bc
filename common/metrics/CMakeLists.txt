paddock_library(metrics ROOT .. LINKS base PACKAGES libmicrohttpd)
