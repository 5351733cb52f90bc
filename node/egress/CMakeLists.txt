find_library(HTTP_PARSER http_parser REQUIRED)

paddock_library(egress ROOT .. LINKS base policy resolv ${HTTP_PARSER})
paddock_program(paddock-egress egress)
