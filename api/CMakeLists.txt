find_library(HTTP_PARSER http_parser REQUIRED)

paddock_library(api FOLDERS core http service e2b admin envd code preview oauth
                            mcp mcp/fleet mcp/bound mcp/named
                LINKS tls store policy ${HTTP_PARSER} PACKAGES libmicrohttpd libcurl gnutls jansson zlib)
paddock_program(paddock-api api)
