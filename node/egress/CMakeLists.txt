paddock_library(egress ROOT .. LINKS base)
paddock_program(paddock-egress egress)
