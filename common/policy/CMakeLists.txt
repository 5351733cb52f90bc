paddock_library(policy ROOT .. LINKS base)
