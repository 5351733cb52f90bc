find_library(HTTP_PARSER http_parser REQUIRED)

paddock_library(api FOLDERS core http service e2b envd preview mcp
                LINKS store ${HTTP_PARSER} PACKAGES libmicrohttpd gnutls jansson zlib)
paddock_program(paddock-api api)
