paddock_library(api FOLDERS core http service e2b preview mcp
                LINKS store PACKAGES libmicrohttpd jansson)
paddock_program(paddock-api api)
