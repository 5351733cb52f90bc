paddock_library(blob ROOT .. LINKS base PACKAGES expat jansson libcurl libsodium libzstd)
