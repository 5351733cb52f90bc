paddock_library(api FOLDERS core http service e2b envd preview mcp
                LINKS store PACKAGES libmicrohttpd jansson zlib)
paddock_program(paddock-api api)
