find_library(HTTP_PARSER http_parser REQUIRED)
add_subdirectory(dashboard)

paddock_library(api FOLDERS core dashboard http service e2b admin envd code preview oauth
                            mcp mcp/fleet mcp/bound mcp/named
                LINKS metrics tls store policy dashboard_assets ${HTTP_PARSER} PACKAGES libmicrohttpd libcurl gnutls jansson zlib)
paddock_program(paddock-api api)
